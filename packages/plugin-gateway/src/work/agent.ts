import { board } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { maskInHost, type RunResult, runUnattended } from "@agent-perks/runs"
import { entryUrl } from "@agent-perks/system"
import type { Route, Setup } from "../config/load.ts"
import { scrub, secretPaths, withoutSecrets } from "../config/secrets.ts"
import { CONFINEMENT_VARIABLE, type Confinement, DENY_ALL, routeRules } from "../confine/rules.ts"
import { type Delivery, labelOf, laneOf } from "../delivery.ts"
import type { Store } from "../queue/store.ts"
import { requestOf } from "./prompt.ts"

const CONFINE_PLUGIN = entryUrl(import.meta.url, "../confine/confine.ts").href
const INLINE = "OPENCODE_CONFIG_CONTENT"
const AWS_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]

export type RunAgent = (route: Route, delivery: Delivery, signal: AbortSignal) => Promise<RunResult>

/** Masks the text of a `deliver_only` route. It starts a private OpenCode unless VibeGuard is loaded here. */
export function maskText(setup: Setup, route: Route, text: string): Promise<string> {
  const directory = route.directory ?? route.base
  return (
    board(directory).redactor?.mask(text) ??
    maskInHost(text, { directory, starter: { kind: "route", name: route.name }, env: withoutSecrets(setup, route) })
  )
}

/** Runs a delivery in a private OpenCode, confined to what its route allows. */
export function agentRunner(setup: Setup, store: Store): RunAgent {
  return async function runAgent(route, delivery, signal) {
    const directory = route.directory as string
    const inline = setup.config.env[INLINE] ?? ""
    const confinement: Confinement = {
      rules: routeRules(route),
      hidden: [setup.config, await loadConfig({ directory, env: setup.config.env })].flatMap(secretPaths),
      mustMask: route.mustMask,
      // These are unset only for shell commands. OpenCode itself may need the AWS keys for a model on Bedrock, and
      // always needs its inline config.
      unset: [...(setup.settings.queue ? AWS_KEYS : []), ...(scrub(setup, inline) === inline ? [] : [INLINE])].filter(
        (name) => !route.keep_env.includes(name),
      ),
    }
    const lane = laneOf(delivery)
    const run = (sessionID: string | undefined): Promise<RunResult> =>
      runUnattended({
        ...requestOf(route, delivery),
        directory,
        sessionID,
        signal,
        agent: route.agent,
        model: route.model,
        maxCost: route.max_cost,
        starter: { kind: "route", name: route.name },
        title: `Webhook ${labelOf(delivery)}`,
        timeoutMs: route.timeout_seconds * 1000,
        env: { ...withoutSecrets(setup, route), [CONFINEMENT_VARIABLE]: JSON.stringify(confinement) },
        permission: [DENY_ALL],
        plugins: [CONFINE_PLUGIN],
        onProgress({ type, text }) {
          if (type === "session" && lane) store.keepSession(`${directory}\n${lane}`, text)
        },
      })

    const earlier = lane ? store.sessionOf(`${directory}\n${lane}`) : undefined
    const result = await run(earlier)
    // If the earlier session has been deleted, the delivery runs in a new one.
    return earlier && !result.sessionID && result.reason.includes(earlier) ? run(undefined) : result
  }
}
