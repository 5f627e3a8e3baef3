import { existsSync } from "node:fs"
import { findHostBinary } from "@agent-perks/opencode"
import type { Env, Store } from "@agent-perks/system"
import { z } from "zod"
import { workFile } from "./paths.ts"
import { strictStore } from "./store.ts"

/** What says where things are and how to reach them, as opposed to who may. */
const SETUP =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|TZ|TMPDIR|LC_\w+|XDG_\w+_(HOME|DIRS)|OPENCODE_\w+|(https?|all|no)_proxy|npm_config_(registry|offline)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|AWS_(PROFILE|REGION|DEFAULT_REGION|ENDPOINT_URL|EC2_METADATA_DISABLED))$/i
/** What belongs to one running OpenCode, or is a key. */
const PASSING = /^OPENCODE_(SERVER_\w+|PID|RUN_ID|PROCESS_ROLE|CLIENT|CALLER|\w*(KEY|AUTH_CONTENT))$/
/** These change with each login, so the values of whatever woke us are the better ones. */
const LOGIN = /^(DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|SSH_AUTH_SOCK)$/

const savedSchema = z.object({ variables: z.record(z.string(), z.string().optional()) })
const open = (id: string): Store<{ variables: Env }> =>
  strictStore(workFile(id, "env.json"), savedSchema, () => ({ variables: {} }))

const pick = (env: Env, wanted: (name: string) => boolean): Env =>
  Object.fromEntries(Object.entries(env).filter(([name, value]) => value !== undefined && wanted(name)))

/** Throws unless each variable is set here, or was saved with the job before. */
export function requireVariables(names: string[], id?: string): void {
  const saved = id ? open(id).read().variables : {}
  const unset = names.filter((name) => !process.env[name] && !saved[name])
  if (unset.length > 0) throw new Error(`${unset.join(", ")} is not set here, so it cannot be saved for the job.`)
}

/** Saves, privately, this process's setup and the variables that are asked for by name. */
export function saveEnvironment(id: string, names: string[]): Promise<void> {
  const isSetup = (name: string): boolean => (SETUP.test(name) && !PASSING.test(name)) || LOGIN.test(name)
  return open(id).update((saved) => {
    saved.variables = {
      ...pick(saved.variables, (name) => names.includes(name)),
      ...pick(process.env, (name) => isSetup(name) || names.includes(name)),
      PERKS_HOST_BIN: findHostBinary(),
    }
  })
}

/** The whole environment of a job's gate and run. It is the same whoever starts them, so a trial tells the truth. */
export function environmentOf(id: string): Env {
  const env = { ...open(id).read().variables, ...pick(process.env, (name) => LOGIN.test(name)) }
  // An upgrade can move the host, which is then looked for on the PATH.
  for (const name of ["PERKS_HOST_BIN", "TMPDIR"]) if (!existsSync(env[name] ?? "")) delete env[name]
  return env
}
