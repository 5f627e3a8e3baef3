// The sandbox's view of the file system, as a list of rules. Both systems' sandboxes and the file tools' check are made from it.

import { dirname } from "node:path"
import { foldPath, isWithin } from "@agent-perks/system"

export type Rule =
  /** `isLive` marks a read-only folder in which no server keeps a socket, and whose changes commands have to see at once. */
  | { path: string; access: "read" | "write" | "hidden"; isLive?: boolean }
  /** Commands find an empty folder of the sandbox's own there, and may write in it. */
  | { path: string; access: "own" }
  /**
   * Commands find the user's folder `source` there, and what they write goes to a layer of the sandbox's own. Where the system has
   * no layers, `otherwise` holds.
   */
  | { path: string; access: "layered"; source: string; otherwise: "read" | "own" }
  /** A link in a folder that commands do not see, by way of which they reach `target`. */
  | { path: string; access: "link"; target: string }

export const within = (path: string, folder: string): boolean =>
  process.platform === "darwin" ? isWithin(foldPath(path), foldPath(folder)) : isWithin(path, folder)

const EVERYTHING: Rule = { path: "/", access: "read" }

/** The rule for the nearest folder around a real path. Of two rules for one folder, the later holds. */
export function ruleAt(rules: Rule[], path: string): Rule {
  return rules.reduce(
    (best, rule) => (rule.path.length >= best.path.length && within(path, rule.path) ? rule : best),
    EVERYTHING,
  )
}

/** Whether commands see the user's own files under this rule. */
export const shows = ({ access }: Rule): boolean => access === "read" || access === "write" || access === "layered"

/** The rules that hold, each after those for the folders around it. */
export const outermostFirst = (rules: Rule[]): Rule[] =>
  [...new Map(rules.map((rule) => [rule.path, rule])).values()].sort((a, b) => a.path.length - b.path.length)

/** The places whose mounts are lost or lacking if they are created or replaced. A store inside a hidden folder needs no mount. */
export const placesToWatch = (rules: Rule[]): string[] =>
  rules
    .filter(({ access, path }) =>
      access === "hidden" ? shows(ruleAt(rules, dirname(path))) : access !== "link" && access !== "own",
    )
    .map(({ path }) => path)
