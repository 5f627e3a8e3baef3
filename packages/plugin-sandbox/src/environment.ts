import { delimiter, isAbsolute, join } from "node:path"
import { variablesForClone } from "@agent-perks/builtin"
import { type Env, isWithin, realTarget } from "@agent-perks/system"
import { namesRegistry, WITHHELD, withoutLogins } from "./addresses.ts"
import { RUNTIME_FOLDER } from "./bubblewrap.ts"
import { hasOwnHome, mayWrite, type Policy } from "./policy.ts"
import { MOVING, pnpmStore } from "./toolchains.ts"
import { NAMING_FILES, variablesInProjectSettings } from "./user-settings.ts"

/** Where commands find the sandbox's own home folder, which is `ownHome` outside. */
export const homeInside = (policy: Policy, ownHome: string): string =>
  policy.platform === "darwin" && hasOwnHome(policy) ? ownHome : policy.home

/** pnpm's store as commands find it. macOS has no layer to put over the user's, so there the sandbox has another. */
export const storeInside = ({ platform, root, home }: Policy, ownHome: string, env: Env): string =>
  platform === "darwin" ? join(ownHome, ".pnpm-store") : pnpmStore(root, home, env)

/** The variables that lead tools to the sandbox's own home folder. */
function homeVariables(policy: Policy, ownHome: string, env: Env): Record<string, string> {
  if (!hasOwnHome(policy)) return policy.platform === "darwin" ? { NPM_CONFIG_USERCONFIG: join(ownHome, ".npmrc") } : {}
  const home = homeInside(policy, ownHome)
  const staysPut = (path: string): boolean =>
    !isAbsolute(path) || mayWrite(policy, realTarget(path)) || isWithin(path, policy.checkout ?? policy.root)
  const moved = Object.entries({ ...MOVING, ...NAMING_FILES }).filter(([name]) => !staysPut(env[name] ?? ""))
  return {
    ...Object.fromEntries(moved.map(([name, usual]) => [name, join(home, usual)])),
    HOME: home,
    pnpm_config_store_dir: storeInside(policy, ownHome, env),
  }
}

/** The registries that variables name with a login, without it. If such a variable were only withheld, the public registry would be asked. */
function registryVariables({ isSecret }: Policy, env: Env): Record<string, string> {
  const named = Object.entries(env).filter(
    ([name, value]) => /^\w+$/.test(name) && namesRegistry(name) && isSecret(name, value),
  )
  const cleaned = named.map(([name, value = ""]) => [name, withoutLogins(value)] as const)
  return Object.fromEntries(cleaned.filter(([name, value]) => !isSecret(name, value)))
}

/** The variables that every command gets, whatever it was started with. The library adds those of its proxy. */
export function commandVariables(policy: Policy, ownHome: string, env: Env): Record<string, string> {
  const isMac = policy.platform === "darwin"
  const temp = isMac ? policy.temp : "/tmp"
  const withheld = variablesInProjectSettings(policy.root).filter(
    (name) => env[name] && policy.isSecret(name, env[name]),
  )
  // Java reads neither HOME nor TMPDIR. With the user's own settings file, Maven uses Java's proxy only if it is told to.
  const java = [
    `"-Duser.home=${homeInside(policy, ownHome)}"`,
    "-Daether.connector.http.useSystemProperties=true",
    ...(isMac ? [`"-Djava.io.tmpdir=${temp}"`, "-Djava.net.preferIPv4Stack=true"] : []),
    ...(policy.isSecret("JAVA_TOOL_OPTIONS", env.JAVA_TOOL_OPTIONS) ? [] : [env.JAVA_TOOL_OPTIONS ?? ""]),
  ]
  const moved = isMac && policy.checkout ? variablesForClone(env, policy.checkout, policy.root) : {}
  return {
    ...Object.fromEntries(Object.entries(moved).filter(([name, value]) => !policy.isSecret(name, value))),
    ...Object.fromEntries(withheld.map((name) => [name, WITHHELD])),
    ...registryVariables(policy, env),
    ...homeVariables(policy, ownHome, env),
    ...Object.fromEntries(["TMP", "TEMP"].filter((name) => env[name]).map((name) => [name, temp])),
    TMPDIR: temp,
    // zsh makes the files of its here-documents under this prefix.
    TMPPREFIX: join(temp, "zsh"),
    XDG_RUNTIME_DIR: isMac ? temp : RUNTIME_FOLDER,
    // Apple's git, clang and python3 are started by xcrun, which keeps a cache there.
    ...(isMac && { xcrun_db: join(temp, "xcrun_db") }),
    JAVA_TOOL_OPTIONS: java.join(" ").trim(),
    // The library's own list would keep an allowed host with a private address from the proxy, which is the only way out.
    NO_PROXY: "localhost,127.0.0.1,::1",
    no_proxy: "localhost,127.0.0.1,::1",
    NODE_USE_ENV_PROXY: "1",
    // Signing keys and their agents are out of reach.
    GIT_CONFIG_PARAMETERS: "'http.proxyAuthMethod=basic' 'commit.gpgSign=false' 'tag.gpgSign=false'",
  }
}

/** The PATH for what runs outside. It has no folder in which a command could have left a `bwrap` or a `cat` of its own. */
export function trustedPath(policy: Policy, env: Env): string {
  const listed = (env.PATH ?? "").split(delimiter)
  return listed.filter((folder) => isAbsolute(folder) && !mayWrite(policy, realTarget(folder))).join(delimiter)
}
