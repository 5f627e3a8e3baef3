import { delimiter, isAbsolute, join } from "node:path"
import { readText } from "@agent-perks/config"
import { type Env, folders, realTarget } from "@agent-perks/system"
import { mayWrite, type Policy } from "./policy.ts"

const CACHES = {
  XDG_CACHE_HOME: "",
  npm_config_cache: "npm",
  BUN_INSTALL_CACHE_DIR: "bun",
  YARN_GLOBAL_FOLDER: "yarn-berry",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  GOCACHE: "go-build",
  GOPATH: "go",
  CARGO_HOME: "cargo",
  GRADLE_USER_HOME: "gradle",
  NUGET_PACKAGES: "nuget",
}

/** The variables that every command gets, whatever it was started with. The library adds those of its proxy. */
export function commandVariables({ cache, temp }: Policy, env: Env): Record<string, string> {
  // The user's .npmrc is hidden for its tokens, but its choice of registry still holds.
  const registry = /^registry\s*=\s*(https?:\/\/[^\s@]+)\s*$/m.exec(
    readText(join(folders(env).home, ".npmrc"), true) ?? "",
  )?.[1]
  return {
    ...Object.fromEntries(Object.entries(CACHES).map(([name, folder]) => [name, join(cache, folder)])),
    ...(registry && !env.npm_config_registry && !env.NPM_CONFIG_REGISTRY && { npm_config_registry: registry }),
    TMPDIR: temp,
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
