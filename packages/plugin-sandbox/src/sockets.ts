// On Linux a command can connect to any Unix socket that it sees, even in a read-only folder. Nearly all of the host's are in folders
// that commands do not see, such as /run. The kernel lists the rest, and each of those is hidden.

import { readFileSync, statSync } from "node:fs"
import { type Env, realTarget } from "@agent-perks/system"
import type { Policy } from "./policy.ts"
import { ruleAt, shows } from "./rules.ts"

/** A sandbox's way to its proxy, which answers nobody without that sandbox's token. */
const OWN = /\/perks-[\da-f]+\/net\/[^/]+$/

/** Where a part of a file system is mounted, which a single socket is. A whole one is left alone, since it may be a share that hangs. */
const partialMounts = (): string[] =>
  [...readFileSync("/proc/self/mountinfo", "utf8").matchAll(/^\S+ \S+ \S+ \/\S+ (\S+)/gm)].map(([, path = ""]) =>
    path.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
  )

/** The host's sockets that commands would see. A sandbox's own are in another network namespace, and so are not listed. */
export function visibleSockets({ rules, platform }: Policy, env: Env): string[] {
  if (platform !== "linux") return []
  const listed = readFileSync("/proc/net/unix", "utf8").match(/(?<=\d )\/.*/g) ?? []
  // A socket that has been mounted into this container is in another namespace's list. Its mount tells of it, or a variable does.
  const named = Object.values(env).flatMap(
    (value) => /^(?:unix:(?:\/\/|path=)?)?(\/[^:,\n]*sock[^:,\n]*)$/i.exec(value ?? "")?.[1] ?? [],
  )
  return [...new Set([...listed, ...partialMounts(), ...named, ...[env.SSH_AUTH_SOCK ?? []].flat()])]
    .flatMap((path) => {
      try {
        return !OWN.test(path) && statSync(path, { throwIfNoEntry: false })?.isSocket() ? realTarget(path) : []
      } catch {
        // It is in another user's folder, where commands cannot reach it either.
        return []
      }
    })
    .filter((path) => !path.startsWith("/dev/") && shows(ruleAt(rules, path)))
}
