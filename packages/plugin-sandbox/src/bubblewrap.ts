// Turns the rules into bubblewrap's mounts. The library cannot do this for us: it mounts each folder at its own path only, and makes
// a hidden file an error to read.

import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import { ancestors, isWithin } from "@agent-perks/system"
import { overlayArguments, type Stage } from "./overlays.ts"
import { digest, type Entry, isFolder, plant } from "./own-folders.ts"
import { ownPath, type Policy } from "./policy.ts"
import { outermostFirst, type Rule, ruleAt, shows } from "./rules.ts"
import { isSocket, splitAtMounts } from "./sockets.ts"
import { KERNEL_FOLDERS } from "./system-folders.ts"

export const RUNTIME_FOLDER = `/run/user/${process.getuid?.()}`

export interface MountOptions {
  /** The sandbox's own folder, from `takeOwnFolder`. */
  own: string
  /** Read-only places in the writable folders. */
  frozen: string[]
  /** Rules besides the policy's. */
  more: Rule[]
  canLayer: boolean
  /** Whether read-only folders are seen through overlays. */
  overlays: boolean
  /** Where overlays are mounted, if bubblewrap cannot do that. */
  stage?: Stage
}

/** What is at `path` inside, and the place outside that it shows. */
interface Mount {
  path: string
  access: Rule["access"] | "overlaid"
  source: string
}

/**
 * A clone is mounted at the checkout's own path. So whatever names the checkout finds the clone: the PATH, an editable install,
 * a shebang, a link, or a path that a compiler has recorded.
 */
export const insidePath = ({ root, checkout }: Policy, path: string): string =>
  checkout && isWithin(path, root) ? join(checkout, relative(root, path)) : path

function listMounts(policy: Policy, { own, frozen, more, canLayer, overlays }: MountOptions): Mount[] {
  const { root, checkout, temp } = policy
  const ownFile = (name: string, text: string): string => {
    plant(own, name, { text })
    return join(own, name)
  }
  const rules = outermostFirst([...policy.rules, ...more]).filter(
    ({ path }) => !(checkout && isWithin(path, checkout)) && !KERNEL_FOLDERS.includes(path),
  )
  const mounts = (overlays ? splitAtMounts(rules) : rules).flatMap((rule): Mount | [] => {
    const { path, access } = rule
    if (rule.access === "link") return { path, access, source: rule.target }
    // The file tools know the temporary folder by its place outside.
    if (path === temp) return { path, access: "link", source: "/tmp" }
    if (rule.access === "own") return { path, access, source: ownPath(policy, join(own, "home"), path) ?? "" }
    if (shows(rule) && isSocket(path)) return []
    const copy = policy.installedCopies[path]
    if (copy !== undefined) return { path, access: "read", source: ownFile(`settings-${digest(path)}`, copy) }
    if (rule.access === "read" && overlays && !rule.isLive && isFolder(path))
      return { path, access: "overlaid", source: path }
    if (rule.access !== "layered") return existsSync(path) ? { path, access, source: path } : []
    if (canLayer) return { path, access, source: rule.source }
    if (rule.otherwise === "read") return { path, access: overlays ? "overlaid" : "read", source: rule.source }
    mkdirSync(join(own, "caches", digest(path)), { recursive: true })
    return { path, access: "write", source: join(own, "caches", digest(path)) }
  })
  for (const path of frozen) if (shows(ruleAt(rules, path))) mounts.push({ path, access: "read", source: path })
  if (!checkout) return mounts

  for (const folder of policy.gitFolders) mounts.push({ path: join(folder, "hooks"), access: "own", source: "" })
  // The clone now covers the objects that it borrows from the checkout, so git is told of another way to them.
  const lent = (lender: string): string =>
    isWithin(lender, checkout) ? join("/run/perks/objects", digest(lender)) : lender
  for (const { file, lenders } of policy.borrowings) {
    const source = ownFile(`alternates-${digest(file)}`, lenders.map((lender) => `${lent(lender)}\n`).join(""))
    mounts.push({ path: file, access: "read", source })
    for (const lender of lenders) mounts.push({ path: lent(lender), access: "read", source: lender })
  }
  return [
    ...mounts.map((mount) => ({ ...mount, path: insidePath(policy, mount.path) })),
    { path: root, access: "link", source: checkout },
  ]
}

/** The arguments that build the sandbox's file system. It also makes the mount points in the sandbox's own folders. */
export function mountArguments(policy: Policy, options: MountOptions): string[] {
  const { own, stage } = options
  const [top, ...mounts] = [...new Map(listMounts(policy, options).map((mount) => [mount.path, mount])).values()].sort(
    (a, b) => a.path.length - b.path.length,
  ) as [Mount, ...Mount[]]
  const made = [top]
  const pins = new Set<string>()
  const [words, sealed]: [string[], string[]] = [[], []]
  writeFileSync(join(own, "empty"), "")

  for (const mount of mounts) {
    const { path, access, source } = mount
    const parent = made.findLast((other) => isWithin(path, other.path)) as Mount
    const name = relative(parent.path, path)
    const isShown = parent.access !== "own" && parent.access !== "hidden"
    const holdsOthers = mounts.some(
      (other) => other !== mount && other.access !== "hidden" && isWithin(other.path, path),
    )
    if (access === "hidden" && (parent.access === "hidden" || (parent.access === "own" && !holdsOthers))) continue
    if (access === "link" && isShown) continue
    // A layer shows all that is under it already, and a command could have put a link where a mount would go.
    if (parent.access === "layered" && access !== "hidden") continue
    if (isShown && !existsSync(join(parent.source, name))) continue

    const isDirectory = access === "own" || isFolder(source)
    const isOnDisk = parent.access === "own" && parent.source
    const entry: Entry = access === "link" ? { link: source } : isDirectory ? { folder: true } : { text: "" }
    if (isOnDisk) plant(parent.source, name, entry)
    // The system refuses to rename a mount point. Otherwise a command could move a protected file's folder aside, and make another.
    if (parent.access === "write")
      for (const folder of ancestors(join(parent.source, name), parent.source).slice(1, -1)) pins.add(folder)

    if (access === "link") {
      if (!isOnDisk) words.push("--symlink", source, path)
    } else if (access === "layered") {
      words.push(...overlayArguments(source, path, join(own, "layers", digest(path)), stage))
    } else if (access === "overlaid") {
      words.push(...overlayArguments(source, path, undefined, stage))
      sealed.push("--remount-ro", path)
    } else if (access === "hidden" && !isDirectory) {
      const copy = relative(policy.home, source)
      words.push("--ro-bind", Object.hasOwn(policy.copies, copy) ? join(own, "home", copy) : join(own, "empty"), path)
    } else if (access === "hidden" || !source) {
      words.push("--tmpfs", path)
      if (access === "hidden") sealed.push("--remount-ro", path)
    } else words.push(access === "read" ? "--ro-bind" : "--bind", source, path)
    made.push(mount)
  }
  return [
    ...(top.access === "write" ? ["--bind", "/", "/"] : []),
    // The pins lie under the new /dev, where they do not make a move from one folder to another a move between devices.
    ...(pins.size > 0 ? ["--ro-bind", "/", "/dev"] : []),
    ...[...pins].flatMap((folder) => ["--ro-bind", folder, join("/dev", folder)]),
    ...["--dev", "/dev", "--proc", "/proc"],
    ...words,
    ...["--perms", "0700", "--dir", RUNTIME_FOLDER],
    ...sealed,
    ...(top.access === "write" ? [] : ["--remount-ro", "/"]),
  ]
}
