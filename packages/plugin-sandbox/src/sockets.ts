// Keeps the host's Unix sockets from commands on Linux. Most folders are not mounted at all (see `system-folders.ts`). In unattended
// work, the read-only ones are seen through an overlay, which gives each file an inode of its own: no server listens on that, whenever
// and however its socket was bound. That leaves the folders that are shared live with the user, such as their own checkout. A sandbox
// that has one needs a further guard, which `socketGuard` chooses.

import { lstatSync, readFileSync, readlinkSync, statSync } from "node:fs"
import { resolve } from "node:path"
import { type Env, isWithin, realTarget, runProcess } from "@agent-perks/system"
import { entriesIn, isFolder } from "./own-folders.ts"
import type { Policy } from "./policy.ts"
import { type Rule, ruleAt, shows } from "./rules.ts"
import { LANDLOCK } from "./scripts.ts"

/** A sandbox's way to its proxy, which answers nobody without that sandbox's token. */
const OWN = /\/perks-[\da-f]+\/net\/[^/]+$/

export function isSocket(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isSocket() ?? false
  } catch {
    // It is in another user's folder, where commands cannot reach it either.
    return false
  }
}

/** `isWhole` is false where only a part of a file system is mounted, which a single socket is. */
const listMountPoints = (): { path: string; isWhole: boolean }[] =>
  [...readFileSync("/proc/self/mountinfo", "utf8").matchAll(/^\S+ \S+ \S+ (\S+) (\S+)/gm)].map(
    ([, part, path = ""]) => ({
      path: path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
      isWhole: part === "/",
    }),
  )

/** An overlay cannot show a folder in which something else is mounted. Such a folder is shown as an empty one with its entries in it. */
export function splitAtMounts(rules: Rule[]): Rule[] {
  const points = listMountPoints()
  function split(path: string): Rule[] {
    if (!points.some((point) => point.path !== path && isWithin(point.path, path))) return [{ path, access: "read" }]
    const entries = entriesIn(path).flatMap((entry): Rule[] =>
      lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()
        ? [{ path: entry, access: "link", target: readlinkSync(entry) }]
        : split(entry),
    )
    return [{ path, access: "hidden" }, ...entries.filter((entry) => ruleAt(rules, entry.path) === ruleAt(rules, path))]
  }
  return rules.flatMap((rule) => (rule.access === "read" && !rule.isLive ? split(rule.path) : rule))
}

/**
 * - `view`: commands see no live socket of the host's, but for those that `sharedSockets` has missed.
 * - `landlock`: the kernel lets them reach only the sockets that they have made themselves.
 * - `filter`: they can make no Unix socket at all (see `socket-filter.ts`).
 */
export type SocketGuard = "view" | "landlock" | "filter"

async function hasLandlock(env: Env): Promise<boolean> {
  const tried = await runProcess(["perl", "-e", LANDLOCK], { cwd: "/", env, timeoutMs: 60_000 }).catch(() => undefined)
  return tried?.exitCode === 0
}

/** Commands get sockets of their own wherever that cannot lead to one of the host's. Elsewhere the user decides. */
export async function socketGuard(policy: Policy, overlays: boolean, env: Env): Promise<SocketGuard> {
  const { settings, platform, writable, root, checkout } = policy
  if (settings.own_sockets === false) return "filter"
  const sharesNothing =
    overlays &&
    checkout !== undefined &&
    writable.filter(isFolder).every((folder) => isWithin(folder, root) || isWithin(folder, checkout))
  // Seatbelt judges each socket by its path.
  if (platform === "darwin" || sharesNothing) return "view"
  if (await hasLandlock(env)) return "landlock"
  return settings.own_sockets ? "view" : "filter"
}

/** Whether commands have the user's very files under this rule, and not an overlay's. */
const isShared = (rule: Rule, overlays: boolean): boolean =>
  rule.access === "write" || (overlays ? rule.access === "read" && rule.isLive === true : shows(rule))

/** The host's sockets in the shared folders. A sandbox's own are in another network namespace, and so are not listed. */
export function sharedSockets({ rules, platform, root }: Policy, overlays: boolean): string[] {
  if (platform !== "linux") return []
  // The kernel does not say where a relative name starts. In the project, it is nearly always at the root.
  const bound = [...readFileSync("/proc/net/unix", "utf8").matchAll(/^\w+:(?: +\w+){6} ([^@\n].*)$/gm)].map(
    ([, name = ""]) => resolve(root, name),
  )
  // A container's socket is in another namespace's list, but its mount tells of it. A whole file system may be a share that hangs.
  const mounted = listMountPoints().flatMap(({ path, isWhole }) => (isWhole ? [] : path))
  return [...new Set([...bound, ...mounted])]
    .filter((path) => !OWN.test(path) && isSocket(path))
    .map(realTarget)
    .filter((path) => !path.startsWith("/dev/") && isShared(ruleAt(rules, path), overlays))
}
