import { resolvePath } from "@agent-perks/config"
import { isObject, type JsonObject, runProcess } from "@agent-perks/system"
import pLimit from "p-limit"
import type { Route, Setup } from "../config/load.ts"
import { withoutSecrets } from "../config/secrets.ts"
import type { WebhookEvent } from "./event.ts"
import { parseExact } from "./exact-json.ts"

/** Without this limit, a burst of events would start a process for each. */
const limitScripts = pLimit(16)

/** Returns the event as changed by the route's script, or `undefined` if the script drops it. Throws if it fails. */
export async function applyScript(setup: Setup, route: Route, event: WebhookEvent): Promise<WebhookEvent | undefined> {
  const { config, settings } = setup
  const file = resolvePath(route.script as string, route.base, config.env)
  const interpreter = /\.(ba)?sh$/.test(file) ? "bash" : file.endsWith(".py") && "python3"
  const { exitCode, stdout, stderr, timedOut, truncated } = await limitScripts(() =>
    runProcess(interpreter ? [interpreter, file] : [file], {
      cwd: route.base,
      env: withoutSecrets(setup, route),
      stdin: JSON.stringify(event.payload),
      timeoutMs: settings.script_timeout_seconds * 1000,
      maxBytes: settings.max_body_bytes,
    }),
  )
  if (timedOut || truncated) throw new Error(`${file} ${timedOut ? "timed out" : "printed more than max_body_bytes"}`)
  if (exitCode !== 0) throw new Error(`${file} exited with ${exitCode}. ${stderr.slice(-500)}`.trim())
  const text = stdout.trim()
  if (!text || text === "[SILENT]") return undefined
  if (!text.startsWith("{"))
    return {
      ...event,
      json: undefined,
      payload: { ...(isObject(event.payload) ? event.payload : {}), script_output: text },
    }
  const payload = parseExact(text) as JsonObject
  return payload.__hermes_ignore__ === true ? undefined : { ...event, json: undefined, payload }
}
