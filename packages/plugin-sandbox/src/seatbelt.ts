// Turns the rules into a Seatbelt profile for macOS. Seatbelt can only refuse, and cannot show one folder in place of another. So HOME
// names the sandbox's own home folder, in which links lead to what may be read of the user's.

import { constants, cpSync, existsSync, lstatSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { ancestors, isWithin } from "@agent-perks/system"
import { plant } from "./own-folders.ts"
import type { Policy } from "./policy.ts"
import { SETTINGS_NAMES } from "./protection.ts"
import { outermostFirst, type Rule, ruleAt, shows } from "./rules.ts"

/** What the holder needs to write the profile. */
export interface SeatbeltPlan {
  writable: string[]
  /** Exceptions to `writable`. */
  frozen: string[]
  frozenPatterns: string[]
  /** Where commands may make and use Unix sockets. */
  sockets: string[]
  services: string[]
  /** Rules that follow the library's. Of two rules that match, Seatbelt obeys the later. */
  rules: string
}

export interface SeatbeltOptions {
  ownHome: string
  spool: string
  frozen: string[]
}

const text = (path: string): string => JSON.stringify(path)

/** macOS has no layers, so a cache is either read-only or starts empty. */
const withoutLayers = (rules: Rule[]): Rule[] =>
  rules.flatMap((rule): Rule | Rule[] => {
    if (rule.access !== "layered") return rule
    if (rule.otherwise === "own") return []
    const source: Rule = { path: rule.source, access: "read" }
    return rule.path === rule.source ? source : [source, { path: rule.path, access: "link", target: rule.source }]
  })

/** Gives the sandbox's home folder a link to each thing that commands may read in the user's. */
export function linkHome({ rules, home }: Policy, ownHome: string): void {
  const linked: string[] = []
  for (const rule of outermostFirst(withoutLayers(rules))) {
    const target = rule.access === "link" ? rule.target : shows(rule) && rule.path
    if (!target || rule.path === home || !isWithin(rule.path, home) || linked.some((path) => isWithin(rule.path, path)))
      continue
    plant(ownHome, relative(home, rule.path), { link: target })
    linked.push(rule.path)
  }
  // Gradle's wrapper would fetch Gradle from a forge, and has to write beside it. On APFS, a copy takes no space.
  const gradle = rules.find(({ path }) => path === join(home, ".gradle/wrapper"))
  if (gradle?.access !== "layered") return
  plant(ownHome, ".gradle", { folder: true })
  if (!lstatSync(join(ownHome, ".gradle/wrapper"), { throwIfNoEntry: false }))
    cpSync(gradle.source, join(ownHome, ".gradle/wrapper"), { recursive: true, mode: constants.COPYFILE_FICLONE })
}

export function seatbeltPlan(policy: Policy, { ownHome, spool, frozen }: SeatbeltOptions): SeatbeltPlan {
  const rules = outermostFirst([
    ...withoutLayers(policy.rules),
    { path: ownHome, access: "write" },
    { path: spool, access: "read" },
  ])
  const writable = rules.filter(({ access }) => access === "write").map(({ path }) => path)
  const reading = rules.map((rule) => {
    if (rule.access === "link")
      return `(allow file-read-metadata ${ancestors(rule.path)
        .map((path) => `(literal ${text(path)})`)
        .join(" ")})`
    return `(${shows(rule) ? "allow" : "deny"} file-read* (subpath ${text(rule.path)}))`
  })
  // Bun lists each folder above the one that it runs in.
  const above = ancestors(dirname(policy.root)).map((folder) => `(literal ${text(folder)})`)
  const hiddenInWritable = rules.filter(
    (rule) =>
      rule.access === "hidden" &&
      ruleAt(rules, dirname(rule.path)).access === "write" &&
      existsSync(dirname(rule.path)),
  )
  return {
    writable,
    frozen: [
      ...frozen,
      ...hiddenInWritable.map(({ path }) => path).filter((path) => !writable.some((own) => isWithin(own, path))),
    ],
    frozenPatterns: SETTINGS_NAMES.map((name) => join(policy.root, "**", name)),
    // In the user's checkout, the user's own programs keep sockets too.
    sockets:
      policy.settings.own_sockets === false ? [] : [policy.temp, ownHome, ...(policy.checkout ? [policy.root] : [])],
    // Go and pip have this service verify each certificate. It can be made to fetch an address, but so can Go's registry.
    services: policy.settings.allow_hosts.includes("registries") ? ["com.apple.trustd.agent"] : [],
    rules: [
      ...reading,
      `(allow file-read* ${above.join(" ")})`,
      "(allow file-read-metadata (vnode-type DIRECTORY))",
      `(allow file-write-data (require-all (subpath ${text(spool)}) (vnode-type FIFO)))`,
    ].join("\n"),
  }
}
