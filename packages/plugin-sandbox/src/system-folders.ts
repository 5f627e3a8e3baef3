// What commands see of a Linux machine outside the home folder. A command can connect to any Unix socket that it sees, even in a
// read-only folder, and servers keep theirs anywhere. So the root folder is an empty one of the sandbox's own, with only these in it.

import { existsSync } from "node:fs"
import { isWithin, realTarget } from "@agent-perks/system"
import { entriesIn } from "./own-folders.ts"
import type { Rule } from "./rules.ts"

/** The kernel's, which bubblewrap makes afresh. */
export const KERNEL_FOLDERS = ["/dev", "/proc"]

/** No socket can be made in these. Many of them have other file systems mounted inside, which an overlay could not show. */
const WITHOUT_SOCKETS = "/sys /nix/store /gnu/store /snap"

const INSTALLED = `/usr /usr/local /etc /bin /sbin /lib /lib32 /lib64 /libx32 /opt /home/linuxbrew/.linuxbrew
  /var/lib/dpkg /var/lib/rpm /var/lib/pacman /var/lib/ca-certificates /var/lib/texmf /var/lib/ghc /var/lib/gems /var/cache/fontconfig`

/** `ways` are further paths by which programs may look for a folder that is shown, such as a HOME that leads through a link. */
export function systemRules(ways: string[]): Rule[] {
  const read = (list: string, isLive: boolean): Rule[] =>
    list
      .split(/\s+/)
      .filter((path) => existsSync(path))
      .map(realTarget)
      .filter((path, _, all) => !all.some((other) => other !== path && isWithin(path, other)))
      .map((path) => ({ path, access: "read", isLive }))
  const links = [...entriesIn("/"), "/var/run", "/var/tmp", ...ways]
    .filter((path) => existsSync(path) && realTarget(path) !== path)
    .map((path): Rule => ({ path, access: "link", target: realTarget(path) }))
  return [
    { path: "/", access: "own" },
    ...read(`${KERNEL_FOLDERS.join(" ")} ${WITHOUT_SOCKETS}`, true),
    ...read(INSTALLED, false),
    ...links,
  ]
}
