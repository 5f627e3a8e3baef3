// What commands see of the home folder and other hidden places: the programs that the user has installed there, and their caches.

import { existsSync, lstatSync, readlinkSync } from "node:fs"
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path"
import { readText } from "@agent-perks/config"
import { type Env, isWithin, listFolder, realTarget } from "@agent-perks/system"
import { entriesIn } from "./own-folders.ts"
import { type Rule, ruleAt } from "./rules.ts"

const words = (text: string): string[] => text.trim().split(/\s+/)

/** Read-only. */
const PROGRAMS = words(`
  .nvm .fnm .local/share/fnm .volta .nodenv .n .bun/bin .bun/install/global .deno/bin .yarn/bin .config/yarn/global .npm-global
  .pyenv .rye .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/tools .local/share/pypoetry .pixi/bin .pixi/envs
  miniconda3 anaconda3 miniforge3 mambaforge micromamba .conda/envs .virtualenvs .venvs .local/share/virtualenvs
  .rustup .cargo/bin .cargo/env go/bin sdk .goenv .gvm .sdkman .jdks .jenv .gradle/jdks .m2/toolchains.xml Android/Sdk
  .rbenv .rvm .rubies .asdf .local/share/mise .local/state/mise .proto .nix-profile .linuxbrew
  .ghcup .opam .juliaup .swiftly .mix .composer/vendor .config/composer/vendor .dotnet/tools .dotnet/sdk .dotnet/shared .dotnet/host
  .tool-versions .nvmrc .node-version .python-version .ruby-version .editorconfig .config/git/ignore .config/git/attributes
  .cache/ms-playwright .cache/puppeteer .cache/Cypress .cache/selenium
  Library/Caches/ms-playwright Library/Caches/Cypress Library/Android Library/Developer Library/Java Library/Python`).concat(
  ["fnm", "pypoetry", "pipx"].map((name) => `Library/Application Support/${name}`),
)

/** Projects run from these, so without a layer they are read-only. */
const INSTALLED = words(`
  .local/share/pnpm .yarn/berry .cache/node/corepack .local/share/uv/python .cache/pypoetry/virtualenvs .cache/pre-commit
  .gem/ruby .local/share/gem/ruby Library/pnpm Library/Caches/pypoetry/virtualenvs`)

/** These can be downloaded again, so without a layer they start empty. */
const CACHES = words(`
  .npm/_cacache .npm/_npx .cache/yarn .cache/pnpm .bun/install/cache .cache/deno .cache/node-gyp .cache/prisma .cache/electron
  .cache/pip .cache/uv go/pkg .cache/go-build .cargo/registry .cargo/git .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper
  .ivy2/cache .cache/coursier .nuget/packages .cache/composer .hex/packages .pub-cache/hosted .pub-cache/git`)

/** Yarn 1 keeps root's cache here, as in most containers. If it cannot write there, it downloads every package again. */
const YARN_CACHE_OF_ROOT = "/usr/local/share/.cache/yarn"

/** Each of these variables moves a folder away from its usual place in the home folder. Inside, the folder is back there. */
export const MOVING: Record<string, string> = {
  npm_config_cache: ".npm",
  NPM_CONFIG_CACHE: ".npm",
  YARN_CACHE_FOLDER: ".cache/yarn",
  YARN_GLOBAL_FOLDER: ".yarn/berry",
  BUN_INSTALL_CACHE_DIR: ".bun/install/cache",
  BUN_INSTALL: ".bun",
  DENO_DIR: ".cache/deno",
  PIP_CACHE_DIR: ".cache/pip",
  UV_CACHE_DIR: ".cache/uv",
  GOCACHE: ".cache/go-build",
  GOMODCACHE: "go/pkg/mod",
  GOPATH: "go",
  CARGO_HOME: ".cargo",
  GRADLE_USER_HOME: ".gradle",
  NUGET_PACKAGES: ".nuget/packages",
  XDG_CACHE_HOME: ".cache",
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_STATE_HOME: ".local/state",
}

/** These name installed programs, or the certificates that they trust. */
const NAMING = words(`
  VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME RUSTUP_HOME GOROOT JAVA_HOME SDKMAN_DIR
  ANDROID_HOME DOTNET_ROOT GEM_HOME RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PLAYWRIGHT_BROWSERS_PATH
  NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO`)

/** Where the user keeps what is usually at `name` in the home folder. */
export function userPath(name: string, home: string, env: Env): string {
  const [variable, usual] = Object.entries(MOVING).find(([key, folder]) => env[key] && isWithin(name, folder)) ?? []
  if (!variable || !usual) return join(home, name)
  return resolve(home, (env[variable] as string).split(delimiter)[0] as string, `./${name.slice(usual.length)}`)
}

/**
 * The store from which pnpm has installed the project's packages, since it refuses to go on with another. A command can write the
 * file that names the store, so only a folder that is named like one counts.
 */
export function pnpmStore(root: string, home: string, env: Env): string {
  const record = readText(join(root, "node_modules", ".modules.yaml"), true) ?? ""
  const recorded = /^\s*"?storeDir"?: ['"]?(\/.*)\/v\d+['"]?,?$/m.exec(record)?.[1]
  if (recorded && /pnpm[^/]*(\/store)?$/.test(realTarget(recorded))) return realTarget(recorded)
  const usual = [env.PNPM_HOME ?? [], userPath(".local/share/pnpm", home, env), join(home, "Library/pnpm")].flat()
  return realTarget(usual.map((folder) => join(folder, "store")).find(existsSync) ?? join(home, ".pnpm-store"))
}

/** What a folder of programs needs around it. Another project's `bin` needs nothing, and must not open that project. */
function installationOf(folder: string, home: string): string {
  const modules = /^.*?\/node_modules(?=\/|$)/.exec(folder)?.[0]
  if (modules) return modules
  const prefix = dirname(folder)
  const has = (name: string): boolean => existsSync(join(prefix, name))
  const isGeneral = isWithin(home, prefix) || prefix === join(home, ".local")
  // A version manager such as pyenv is a git clone, and its shims run the versions beside them.
  const isManager = basename(folder) === "shims" && (has("versions") || has("installs"))
  const isPrefix = basename(folder) === "bin" && (has("lib") || has("libexec")) && !has(".git")
  return !isGeneral && (isManager || isPrefix) ? prefix : folder
}

/** The programs that the links in a folder lead to, each with what it needs around it. */
function linkedFrom(folder: string, home: string): string[] {
  return entriesIn(folder)
    .filter((file) => existsSync(file) && lstatSync(file).isSymbolicLink())
    .flatMap((link) => {
      const file = realTarget(link)
      const whole = /\/(bin\/[^/]+|node_modules\/.*)$/.test(file) ? installationOf(dirname(file), home) : file
      // The link may lead there by way of another, such as a version manager's `current`.
      return [whole, resolve(folder, readlinkSync(link))]
    })
}

/** The Pythons from which the project's virtual environments were made. A command can change the link, so it has to lead to a Python. */
function interpretersOf(root: string, env: Env): string[] {
  return [join(root, ".venv"), join(root, "venv"), env.VIRTUAL_ENV ?? []]
    .flat()
    .map((folder) => join(folder, "bin", "python"))
    .filter((link) => existsSync(link))
    .map((link) => dirname(dirname(realTarget(link))))
    .filter((prefix) => listFolder(join(prefix, "lib")).some((name) => existsSync(join(prefix, "lib", name, "os.py"))))
}

/** `base` has the rules that hide these places, and those for what commands may write. `more` are further paths to show. */
export function toolchainRules(
  base: Rule[],
  { home, root }: Record<"home" | "root", string>,
  env: Env,
  more: string[],
): Rule[] {
  const rules: Rule[] = []
  const isUnseen = (path: string): boolean => ruleAt([...base, ...rules], path).access === "own"
  function show(named: string, source = named): void {
    if (!existsSync(source)) return
    const real = realTarget(source)
    // A variable that names the whole home folder, or /tmp, does not open it.
    if (base.some(({ path, access }) => access === "own" && isWithin(path, real))) return
    if (isUnseen(real)) rules.push({ path: real, access: "read" })
    if (named !== real && isUnseen(named)) rules.push({ path: named, access: "link", target: real })
  }
  function layer(path: string, given: string, otherwise: "read" | "own"): void {
    const source = existsSync(given) && realTarget(given)
    if (!source || base.some((rule) => isWithin(rule.path, source) || isWithin(rule.path, path))) return
    if (!["own", "read"].includes(ruleAt(base, source).access)) return
    if (source !== path) show(source)
    rules.push({ path, access: "layered", source, otherwise })
  }

  for (const name of PROGRAMS) show(join(home, name), userPath(name, home, env))
  for (const name of INSTALLED) layer(join(home, name), userPath(name, home, env), "read")
  for (const name of CACHES) layer(join(home, name), userPath(name, home, env), "own")
  if (process.getuid?.() === 0) layer(YARN_CACHE_OF_ROOT, YARN_CACHE_OF_ROOT, "own")
  const store = pnpmStore(root, home, env)
  layer(store, store, "own")

  const inRealHome = (path: string): string =>
    env.HOME && isWithin(path, env.HOME) ? join(home, path.slice(env.HOME.length)) : path
  const existing = (paths: string[]): string[] =>
    paths.filter((path) => isAbsolute(path) && existsSync(path)).map((path) => inRealHome(resolve(path)))
  for (const path of existing([...NAMING.flatMap((name) => env[name] ?? []), ...more])) show(path)
  for (const folder of interpretersOf(root, env)) show(folder)
  for (const folder of existing((env.PATH ?? "").split(delimiter))) {
    const real = realTarget(folder)
    // A command could put a link to anything into the project, so the project's own folders on the PATH open nothing.
    if (ruleAt(base, folder).access === "write" || ruleAt(base, folder).access === "hidden") continue
    // The distribution's own thousands of programs have no links that lead elsewhere.
    if (!/^\/(usr\/)?s?bin$/.test(real) && !["hidden", "write"].includes(ruleAt(base, real).access))
      for (const path of [installationOf(real, home), ...linkedFrom(real, home)]) show(path)
    show(folder)
  }
  return rules
}
