// What may be read and written. The system enforces this on commands, and `tool-guard.ts` on OpenCode's own tools.

import { existsSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, relative, resolve } from "node:path"
import { type PerksConfig, projectRoot, resolvePath } from "@agent-perks/config"
import { agentFolders } from "@agent-perks/opencode"
import { isWithin, listFolder, realTarget } from "@agent-perks/system"
import { credentialStores, secretTest } from "./credentials.ts"
import type { Network } from "./hosts.ts"
import { installedSettings } from "./installed-settings.ts"
import { entriesIn } from "./own-folders.ts"
import { type Borrowing, borrowings, gitFoldersOf } from "./repository.ts"
import { type Rule, ruleAt, shows, within } from "./rules.ts"
import type { Settings } from "./settings.ts"
import { KERNEL_FOLDERS, systemRules } from "./system-folders.ts"
import { toolchainRules } from "./toolchains.ts"
import { certificatesIn, registryHosts, registrySettings } from "./user-settings.ts"

/** Each path is real: no link leads to it. */
export interface Policy {
  platform: string
  settings: Settings
  /** The hosts of `settings`, and the user's own registries. */
  network: Network
  root: string
  /** The user's own checkout, if `root` is a run's clone of it. */
  checkout?: string
  home: string
  /** The repository's own folders. There are two in a linked work tree. */
  gitFolders: string[]
  borrowings: Borrowing[]
  /** The sandbox's temporary folder. On Linux, commands see it as /tmp. */
  temp: string
  /** The places at which commands see `temp`. */
  tempFolders: string[]
  rules: Rule[]
  /** The user's folders in which commands may write. */
  writable: string[]
  /** The places that are known to hold credentials. They stay hidden when a folder around them is shown. */
  stores: string[]
  /** The user's settings for package managers without their credentials, by their place in the home folder. */
  copies: Record<string, string>
  /** The same for the settings in /etc and beside installed programs, by their real paths. */
  installedCopies: Record<string, string>
  isSecret(name: string, value?: string): boolean
}

export interface PolicyOptions {
  temp: string
  /** The user's own checkout, if the project is a run's clone of it. */
  checkout?: string
  platform?: string
}

/** Other programs' sockets and temporary files are in these. */
const SHARED_FOLDERS = ["/run", "/var/run", "/mnt/wsl", "/mnt/wslg"]

/** The env files of the projects beside one that is not in the home folder, where they would be hidden anyway. */
function neighbouringEnvFiles(project: string): string[] {
  // Linked work trees often share one env file by a link.
  return entriesIn(dirname(project))
    .flatMap(entriesIn)
    .filter((file) => /\/\.env(rc|\.[^/]+)?$/.test(file) && existsSync(file) && !isWithin(realTarget(file), project))
}

export function createPolicy(config: PerksConfig, settings: Settings, options: PolicyOptions): Policy {
  const { env } = config
  const { temp, platform = process.platform } = options
  const root = realTarget(projectRoot(config))
  const checkout = options.checkout && realTarget(options.checkout)
  // A path such as `../library` means what lies beside the user's checkout, and not what lies beside its clone.
  const absolute = (path: string): string =>
    resolvePath(path, checkout && !isWithin(resolvePath(path, root, env), root) ? checkout : root, env)
  const real = (path: string): string => realTarget(absolute(path))
  const home = real("~/")
  const gitFolders = gitFoldersOf(root)
  const as = (access: "read" | "write" | "hidden" | "own", paths: string[]): Rule[] =>
    paths.map((path) => ({ path, access }))

  const writable = [root, ...gitFolders.filter((folder) => !isWithin(folder, root)), ...settings.allow_write.map(real)]
  const userTemp = [real(env.TMPDIR || tmpdir())].filter(
    (path) => path !== home && !isWithin(path, "/tmp") && !isWithin(path, root),
  )
  const tempFolders = platform === "linux" ? [...["/tmp", "/var/tmp"].map(real), ...userTemp] : []
  const shared = platform === "linux" ? [...SHARED_FOLDERS, env.XDG_RUNTIME_DIR || "/run"].map(real) : []
  const own = [home, ...tempFolders, ...shared].filter(
    (path) =>
      path !== "/" &&
      existsSync(path) &&
      !writable.some((folder) => isWithin(path, folder) && (path === folder || path === home)),
  )
  const opened = settings.allow_read.map(real).flatMap((path) => (path === "/" ? entriesIn("/").map(real) : path))
  // Opening the home folder opens the user's own files. What programs keep there, under a dot or in Library, has to be named.
  const inHome = opened.some((path) => isWithin(home, path))
    ? listFolder(home).filter((name) => !/^(\.|Library$)/.test(name))
    : []
  const borrowed = borrowings(gitFolders, checkout)
  const project = checkout ?? root
  const neighbours = ruleAt(as("own", [home]), project).access === "own" ? [] : neighbouringEnvFiles(project)
  const stores = [
    ...new Set(
      [...credentialStores(config, platform), ...neighbours].filter((path) => !path.startsWith("/dev/")).map(real),
    ),
  ]
  const copies = registrySettings(home, env)

  const ways = [env.HOME, env.TMPDIR].flatMap((path) => (path?.startsWith("/") ? resolve(path) : []))
  const system = (platform === "linux" ? systemRules(ways) : []).filter(
    ({ path }) => !writable.some((folder) => isWithin(path, folder)),
  )
  const hiding = [...system, ...as("own", own), ...as("hidden", [...stores, ...(checkout ? [checkout] : [])])]
  // A rule for a path in the project would make that path read-only.
  const isWorthOpening = (path: string): boolean =>
    ![...own, ...KERNEL_FOLDERS].includes(path) &&
    !system.some((rule) => rule.path === path && shows(rule)) &&
    !(checkout && isWithin(path, checkout)) &&
    ruleAt([...hiding, ...as("write", writable)], path).access !== "write"
  const opening = [
    ...[...agentFolders(env).readable.map(real), ...borrowed.flatMap(({ lenders }) => lenders)].map(
      (path): Rule => ({ path, access: "read", isLive: true }),
    ),
    ...as("read", opened.filter(isWorthOpening)),
    ...as("write", [...writable.filter((path) => !(checkout && isWithin(path, checkout))), temp]),
  ]
  const named = [
    ...agentFolders(env).installed,
    ...certificatesIn(copies),
    ...[...settings.allow_read, ...settings.allow_write].map(absolute),
    ...inHome.map((name) => join(home, name)),
    config.directory,
  ]
  const registries = settings.allow_hosts.includes("registries") ? registryHosts(copies, env) : []
  const rules = [...toolchainRules([...hiding, ...opening], { home, root }, env, named), ...hiding, ...opening]
  const installedCopies = platform === "linux" ? installedSettings(rules, env) : {}
  return {
    platform,
    settings,
    network: { ...settings, allow_hosts: [...settings.allow_hosts, ...registries] },
    root,
    checkout,
    home,
    gitFolders,
    borrowings: borrowed,
    temp,
    tempFolders,
    rules: [...rules, ...as("hidden", Object.keys(installedCopies))],
    writable,
    stores,
    copies,
    installedCopies,
    isSecret: secretTest(config, settings.allow_env),
  }
}

/** Whether commands have a home folder of the sandbox's own. They have the user's if the project is that folder. */
export const hasOwnHome = ({ rules, home }: Policy): boolean =>
  rules.some(({ path, access }) => path === home && access === "own")

/** If commands see a temporary file or a file of the sandbox's own home folder at `path`, this is its place outside. */
export function ownPath(
  { rules, home, temp, tempFolders }: Policy,
  ownHome: string | undefined,
  path: string,
): string | undefined {
  const rule = ruleAt(rules, path)
  const folder = rule.path === home ? ownHome : tempFolders.includes(rule.path) && temp
  return rule.access === "own" && folder ? join(folder, relative(rule.path, path)) : undefined
}

/** If a real path is hidden, this is what `allow_read` would have to name: the store around it, or the path itself. */
export function storeHiding({ rules }: Policy, path: string): string | undefined {
  const rule = ruleAt(rules, path)
  return shows(rule) ? undefined : rule.access === "hidden" ? rule.path : path
}

/** Something hidden that a search of this folder would come upon. */
export function storeUnder({ rules }: Policy, folder: string): string | undefined {
  const isHiddenIn = ({ path }: Rule): boolean =>
    within(path, folder) && existsSync(path) && !shows(ruleAt(rules, path))
  return rules.find((rule) => !shows(rule) && rule.path !== folder && isHiddenIn(rule))?.path
}

export const mayWrite = ({ rules }: Policy, path: string): boolean => ruleAt(rules, path).access === "write"

/** On Linux, commands see a clone at the checkout's path. This is the clone's own name for a path there. */
export const inClone = ({ root, checkout }: Policy, path: string): string =>
  checkout && isWithin(path, checkout) ? join(root, relative(checkout, path)) : path
