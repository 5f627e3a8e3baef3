// Which files decide what runs later, or which guards are on. They are looked for afresh at each edit, since the previous
// edit may have added a plugin or a reference.

import { existsSync, statSync } from "node:fs"
import { basename, dirname, join, relative, resolve, sep } from "node:path"
import {
  BUILTINS,
  CONFIG_NAMES,
  filesNamedIn,
  installedPaths,
  isOurs,
  type Listing,
  type PerksConfig,
  type Place,
  projectRoot,
  readText,
  resolvePath,
  tryReread,
  userConfigPaths,
} from "@agent-perks/config"
import type { FileTarget } from "@agent-perks/opencode"
import {
  ancestors,
  type Env,
  folders,
  foldPath,
  gitIn,
  isObject,
  isWithin,
  listFolder,
  realTarget,
} from "@agent-perks/system"

const DECLARED = BUILTINS.flatMap(({ protects = [] }) => protects)

/** A file or folder with one of these names is protected wherever it is, because OpenCode or git can be started anywhere. */
export const PROTECTED_NAMES: readonly string[] = [
  ".git",
  ...CONFIG_NAMES,
  ...DECLARED.filter((entry) => /^[^~$]/.test(entry)),
]

/** Plan mode has to write its plans here, and nothing runs them. */
const PLANS = join(".opencode", "plans")

/** Some tools keep git work trees inside a protected folder. A project there is an ordinary project. */
const WORK_TREES = /[\\/]\.(opencode|tfcode)[\\/]worktrees?[\\/]/

/** Links in these folders are not followed: what they lead to is either not run, or too large to search at each edit. */
const UNSEARCHED = new Set([".git", "node_modules", "skill", "skills"])

const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'`](\.\.?\/[^"'`\n]*)["'`]/g

/** The files that an import may mean. One that does not exist counts too, since creating it could displace another. */
function importCandidates(path: string): string[] {
  const stem = path.replace(/\.[cm]?js$/, "")
  const sources = [".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".json"]
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory()
  return [...(isFolder ? [] : [path]), ...sources.flatMap((ending) => [stem + ending, join(path, `index${ending}`)])]
}

/** The files that a config file or a plugin's source names. */
function referencesIn(file: string, env: Env): string[] {
  const [base, read] = [dirname(file), (): string => readText(file, true) ?? ""]
  if (/\.jsonc?$/i.test(file)) return filesNamedIn({ text: read(), base }, env)
  if (!/\.[cm]?[jt]sx?$/i.test(file)) return []
  return [...read().matchAll(RELATIVE_IMPORT)].flatMap(([, path = ""]) => importCandidates(resolve(base, path)))
}

/** The real places of these paths, and of all that they lead to through links, `{file:…}` references and imports. */
function follow(paths: string[], env: Env): string[] {
  const queue = new Set(paths)
  const found = new Set<string>()
  for (const path of queue) {
    try {
      const real = realTarget(path)
      if (found.has(real)) continue
      found.add(real)
      if (UNSEARCHED.has(basename(path))) continue
      const inner = listFolder(real).filter((name) => !UNSEARCHED.has(name) && !join(path, name).endsWith(PLANS))
      for (const next of [...inner.map((name) => join(real, name)), ...referencesIn(real, env)]) queue.add(next)
    } catch {
      // What we cannot read or resolve, OpenCode cannot load either. It must not keep the agent from editing other files.
    }
  }
  return [...found]
}

/** Where git finds its settings and hooks for this project, the files that those settings include among them. */
async function gitPaths({ directory, worktree, env }: Place): Promise<string[]> {
  const { home, config } = folders(env)
  const git = (...args: string[]): Promise<string> =>
    gitIn(directory, env)(args, { asConfigured: true, timeoutMs: 10_000 }).catch(() => "")
  const [settings, located] = await Promise.all([
    git("config", "--list", "--show-origin", "-z"),
    git("rev-parse", ...["hooks", "config", "config.worktree"].flatMap((name) => ["--git-path", name])),
  ])
  const included = [...settings.matchAll(/file:([^\0]+)\0(?:include(?:if\..+)?\.path\n([^\0]+))?/g)].flatMap(
    ([, file, include]) => {
      const origin = resolve(worktree, file as string)
      return include ? [origin, resolvePath(include, dirname(origin), env)] : origin
    },
  )
  // Husky points git at `.husky/_`, whose hooks run the scripts in the folder above.
  const own = located
    .split("\n")
    .filter(Boolean)
    .map((path) => resolve(directory, path.replace(/\/_$/, "")))
    // With `core.hooksPath` empty, which switches hooks off, git names the project itself.
    .filter((path) => !isWithin(directory, path))
  return [join(home, ".gitconfig"), join(dirname(config), "git"), ...included, ...own]
}

/** A plugin in `node_modules` runs the libraries beside it. Our own packages in a checkout run each other. */
function installationOf(listing: Listing & { path: string }): string | undefined {
  const checkout = isOurs(listing)
    ? /^.*(?=[\\/]packages[\\/](host|plugin-\w+|agent-manifests)([\\/]|$))/.exec(listing.path)?.[0]
    : undefined
  return (
    /^.*?[\\/]node_modules(?=[\\/])/.exec(listing.path)?.[0] ?? checkout ?? (isOurs(listing) ? listing.path : undefined)
  )
}

/** The words of each `command` or `script` in the settings, such as an MCP server's, a formatter's or a route's. */
function programWords(value: unknown, key = ""): string[] {
  if (typeof value === "string") return /^(command|script)$/.test(key) ? [value, ...value.split(/[\s"';&|]+/)] : []
  if (Array.isArray(value)) return value.flatMap((item) => programWords(item, key))
  return isObject(value) ? Object.entries(value).flatMap(([name, item]) => programWords(item, name)) : []
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile()
}

function programsInSettings({ layers, directory, env }: PerksConfig): string[] {
  return layers.flatMap(({ data, base }) =>
    programWords(data).flatMap((word) => [base, directory].map((from) => resolvePath(word, from, env)).filter(isFile)),
  )
}

function declaredPaths({ directory, env }: Place): string[] {
  return DECLARED.flatMap((entry) => {
    const [, variable, rest] = /^\$(\w+)(.*)$/.exec(entry) ?? []
    const path = variable ? env[variable] && env[variable] + rest : entry
    return path ? resolvePath(path, directory, env) : []
  })
}

/** The real places of the protected files and folders, whether or not they exist. */
export async function protectedPaths(config: PerksConfig): Promise<string[]> {
  const { directory, worktree, env } = config
  const local = config.listings.filter((listing) => listing.kind === "path")
  const searched = [
    ...[folders(env).home, ...ancestors(directory, worktree)].flatMap((folder) =>
      PROTECTED_NAMES.map((name) => join(folder, name)),
    ),
    ...userConfigPaths(config),
    ...declaredPaths(config),
    ...config.referencedFiles(),
    ...programsInSettings(config),
    ...local.filter((listing) => !installationOf(listing)).map(({ path }) => path),
    ...(await gitPaths(config)),
  ]
  const installed = [...local.flatMap((listing) => installationOf(listing) ?? []), ...installedPaths(env)]
  return [...follow(searched, env), ...installed.map(realTarget)]
}

/** Those of an edit's targets that are protected, each by the path that it really leads to. */
export async function findProtected(config: PerksConfig, targets: FileTarget[]): Promise<string[]> {
  const now = tryReread(config)
  // If the config is broken now, the one that was loaded is still the best that is known.
  const paths = (await protectedPaths(typeof now === "string" ? config : now)).map(foldPath)
  const root = foldPath(projectRoot(config))
  const planFolders = [root, foldPath(config.directory)].map((folder) => join(folder, PLANS))

  /** The folder around a file whose own place does not make the file protected. */
  function openFolderOf(path: string): string | undefined {
    if (path.endsWith(".md") && planFolders.includes(dirname(path))) return dirname(path)
    return WORK_TREES.test(root) && isWithin(path, root) ? root : undefined
  }
  function isProtected(file: string): boolean {
    const path = foldPath(file)
    const open = openFolderOf(path)
    const names = (open ? relative(open, path) : path).split(sep)
    const candidates = open ? paths.filter((folder) => isWithin(folder, open)) : paths
    return names.some((name) => PROTECTED_NAMES.includes(name)) || candidates.some((folder) => isWithin(path, folder))
  }
  return targets.flatMap(({ named, real }) => real.find(isProtected) ?? (isProtected(named) ? named : []))
}
