// What commands see of a Linux machine outside the home folder. A command can connect to any Unix socket that it sees, even in a
// read-only folder, and servers keep theirs anywhere. So the root folder is an empty one of the sandbox's own, with only these in it.

import { existsSync } from "node:fs"
import { realTarget } from "@agent-perks/system"
import { entriesIn } from "./own-folders.ts"
import type { Rule } from "./rules.ts"

/** The kernel's, which bubblewrap makes afresh. */
export const KERNEL_FOLDERS = ["/dev", "/proc"]

/** Only the system's package manager and its administrator write in these, and servers keep nothing there while they run. */
const PACKAGED = `/usr /etc /bin /sbin /lib /lib32 /lib64 /libx32 /sys /nix/store /gnu/store /snap
  /var/lib/dpkg /var/lib/rpm /var/lib/pacman /var/lib/ca-certificates /var/lib/texmf /var/lib/ghc /var/lib/gems /var/cache/fontconfig`

/** Programs that are installed by hand often keep their data, and their sockets, beside them. */
const BY_HAND = "/usr/local /opt /home/linuxbrew/.linuxbrew"

/** `ways` are further paths by which programs may look for a folder that is shown, such as a HOME that leads through a link. */
export function systemRules(ways: string[]): Rule[] {
  const read = (list: string, isLive: boolean): Rule[] =>
    list
      .split(/\s+/)
      .filter((path) => existsSync(path))
      .map((path) => ({ path: realTarget(path), access: "read", isLive }))
  const links = [...entriesIn("/"), "/var/run", "/var/tmp", ...ways]
    .filter((path) => existsSync(path) && realTarget(path) !== path)
    .map((path): Rule => ({ path, access: "link", target: realTarget(path) }))
  return [
    { path: "/", access: "own" },
    ...read(`${KERNEL_FOLDERS.join(" ")} ${PACKAGED}`, true),
    ...read(BY_HAND, false),
    ...links,
  ]
}
