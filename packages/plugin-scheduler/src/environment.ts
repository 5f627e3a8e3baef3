import { existsSync } from "node:fs"
import { isHostSetting } from "@agent-perks/opencode"
import { findHostBinary } from "@agent-perks/opencode/process"
import type { Env, Store } from "@agent-perks/system"
import { z } from "zod"
import { workFile } from "./paths.ts"
import { strictStore } from "./store.ts"

/** Paths and locale settings are saved with every job. Credentials are saved only when asked for by name. */
const SETUP_VARIABLES =
  /^(PATH|PERKS_BACKEND|HOME|USER|LOGNAME|SHELL|LANG|TZ|TMPDIR|LC_\w+|XDG_\w+_(HOME|DIRS)|npm_config_(registry|offline)|AWS_EC2_METADATA_DISABLED)$/i
/** These say where a provider's requests go, and as whom. Without them a job would send its key and prompts past the user's proxy. */
const PROVIDER_VARIABLES =
  /^((https?|all|no)_proxy|(HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|\w+_(BASE_?URL|API_(BASE|URL|HOST|VERSION)|ENDPOINT(_URL(_\w+)?)?|RESOURCE_NAME|GATEWAY_(URL|ID)|INSTANCE_URL)|(OLLAMA|DATABRICKS)_HOST|AWS_(PROFILE|(DEFAULT_)?REGION|(CONFIG|SHARED_CREDENTIALS|WEB_IDENTITY_TOKEN)_FILE|ROLE_ARN|CA_BUNDLE)|GOOGLE_APPLICATION_CREDENTIALS|SNOWFLAKE_ACCOUNT|INFOMANIAK_PRODUCT_ID|(GOOGLE_CLOUD|GOOGLE_VERTEX|VERTEX|GCP|GCLOUD)_((QUOTA_)?PROJECT|LOCATION)|CLOUDFLARE_ACCOUNT_ID|OPENAI_(ORG|PROJECT)_ID|AICORE_(DEPLOYMENT_ID|RESOURCE_GROUP))$/
/** These change with each desktop login, so a tick prefers its own values to the saved ones. */
const LOGIN_VARIABLES = /^(DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|SSH_AUTH_SOCK)$/

const savedSchema = z.object({ variables: z.record(z.string(), z.string().optional()) })
const openSaved = (env: Env, id: string): Store<{ variables: Env }> =>
  strictStore(workFile(env, id, "env.json"), savedSchema, () => ({ variables: {} }))

const pick = (env: Env, wanted: (name: string) => boolean): Env =>
  Object.fromEntries(Object.entries(env).filter(([name, value]) => value !== undefined && wanted(name)))

const isAlwaysSaved = (name: string): boolean =>
  SETUP_VARIABLES.test(name) || PROVIDER_VARIABLES.test(name) || isHostSetting(name) || LOGIN_VARIABLES.test(name)

/** Throws unless each variable is set in `env`, or was saved with the job before. */
export function requireVariables(env: Env, names: string[], id?: string): void {
  const saved = id ? openSaved(env, id).read().variables : {}
  const unset = names.filter((name) => !env[name] && !saved[name])
  if (unset.length > 0) throw new Error(`${unset.join(", ")} is not set here, so it cannot be saved for the job.`)
}

/** Saves the setup variables of `env`, and the variables in `names`, to a private file. */
export function saveEnvironment(env: Env, id: string, names: string[]): Promise<void> {
  return openSaved(env, id).update((saved) => {
    saved.variables = {
      // A saved key outlives an update from a shell that lacks it, so the address that it is meant for must too.
      ...pick(saved.variables, (name) => names.includes(name) || PROVIDER_VARIABLES.test(name)),
      ...pick(env, (name) => isAlwaysSaved(name) || names.includes(name)),
      PERKS_HOST_BIN: findHostBinary(env),
    }
    for (const name in env) if (env[name] === "" && PROVIDER_VARIABLES.test(name)) delete saved.variables[name]
  })
}

/** The whole environment of a job's gate and run. A manual run gets the same one, so it behaves like a scheduled run. */
export function jobEnvironment(env: Env, id: string): Env {
  const jobEnv = { ...openSaved(env, id).read().variables, ...pick(env, (name) => LOGIN_VARIABLES.test(name)) }
  // A saved path can disappear, as when an upgrade moves OpenCode. Without PERKS_HOST_BIN, the PATH is searched.
  for (const name of ["PERKS_HOST_BIN", "TMPDIR"]) if (!existsSync(jobEnv[name] ?? "")) delete jobEnv[name]
  return jobEnv
}
