import { endMarker } from "@agent-perks/builtin"
import { loadConfig, parseTask } from "@agent-perks/config"
import { OUTCOMES } from "@agent-perks/ledger"
import { DENY_ALL, INLINE_CONFIG_VARIABLE } from "@agent-perks/opencode"
import { executeRun, type RunResult } from "@agent-perks/runs"
import { entryUrl, oneLine } from "@agent-perks/system"
import type { Route, Setup } from "../config/load.ts"
import { scrub, secretPaths, withoutSecrets } from "../config/secrets.ts"
import {
  CONFINEMENT_VARIABLE,
  type Confinement,
  mayChangeFiles,
  routeRules,
  whyItNeedsSandbox,
} from "../confine/rules.ts"
import { labelOf, laneOf, type Tracked } from "../delivery.ts"
import { rowFor } from "../history.ts"
import { promptOf } from "../intake/decide.ts"
import { fill } from "../intake/template.ts"
import type { Store } from "../queue/store.ts"
import { opensPullRequests, postsComments } from "./forge.ts"
import { NOT_MASKED } from "./mask.ts"
import { requestOf, SILENT } from "./prompt.ts"
import { screen } from "./screen.ts"

const CONFINE_PLUGIN = entryUrl(import.meta.url, "../confine/confine.ts").href
const AWS_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]

export type RunAgent = (route: Route, tracked: Tracked, signal: AbortSignal) => Promise<RunResult>

/** An answer that may not be posted is a failure. */
function interpret(setup: Setup, route: Route, given: RunResult): RunResult {
  const { outcome, masked, text, safeText, ownText, reason, warnings } = given
  const result = { ...given, reason: scrub(setup, reason), warnings: warnings.map((warning) => scrub(setup, warning)) }
  const isUnsafe = (postsComments(route) && !masked) || (text && !safeText)
  if (!isUnsafe || !OUTCOMES[outcome].answered || endMarker(ownText, SILENT)) return result
  return { ...result, outcome: "failed", code: "not-masked", reason: NOT_MASKED }
}

/** Runs a delivery in a private OpenCode, confined to what its route allows. */
export function agentRunner(setup: Setup, store: Store): RunAgent {
  return async function runAgent(route, tracked, signal) {
    const { delivery } = tracked
    const { id, key } = rowFor(setup, tracked)
    const directory = route.directory as string
    const inline = setup.config.env[INLINE_CONFIG_VARIABLE] ?? ""
    const project = await loadConfig({ directory, env: setup.config.env })
    const confinement: Confinement = {
      rules: routeRules(route),
      hidden: [setup.config, project].flatMap(secretPaths),
      toForge: postsComments(route),
      needsSandbox: whyItNeedsSandbox(route, project),
      // These are unset only for shell commands. OpenCode itself may need the AWS keys for a model on Bedrock, and
      // always needs its inline config.
      unset: [
        ...(setup.settings.queue ? AWS_KEYS : []),
        ...(scrub(setup, inline) === inline ? [] : [INLINE_CONFIG_VARIABLE]),
      ].filter((name) => !route.keep_env.includes(name)),
    }
    const kept = withoutSecrets(setup, route)
    const removed = Object.keys(kept).flatMap((name) => (kept[name] === undefined ? [[name, null]] : []))
    const lane = laneOf(delivery)
    const run = (sessionID: string | undefined): Promise<RunResult> =>
      executeRun({
        ...requestOf(route, delivery),
        directory,
        sessionID,
        signal,
        agent: route.agent,
        model: route.model,
        maxCost: route.max_cost,
        check: route.check,
        starter: { kind: "route", name: route.name },
        title: `Webhook ${labelOf(delivery)}`,
        timeoutMs: route.timeout_seconds * 1000,
        subject: { kind: "delivery", name: route.name, id: delivery.id },
        summary: oneLine(scrub(setup, fill(parseTask(promptOf(route)).text, delivery.values)).slice(0, 1000), 200),
        id,
        key,
        onlyCollects: tracked.progress.stage === "collect",
        interpret: (result) => interpret(setup, route, result),
        env: setup.config.env,
        confinedEnv: { ...Object.fromEntries(removed), [CONFINEMENT_VARIABLE]: JSON.stringify(confinement) },
        place: !mayChangeFiles(confinement.rules) ? "read-only" : route.in_place ? "in-place" : "clean-clone",
        permission: [DENY_ALL],
        plugins: [CONFINE_PLUGIN],
        screen: opensPullRequests(route) ? (change, masker) => screen(setup, directory, change, masker) : undefined,
        onProgress({ type, text }) {
          if (type === "session" && lane) store.keepSession(`${directory}\n${lane}`, text)
        },
      })

    const earlier = lane ? store.sessionOf(`${directory}\n${lane}`) : undefined
    const first = await run(earlier)
    // If the earlier session has been deleted, the delivery runs in a new one.
    return first.code === "session-missing" ? run(undefined) : first
  }
}
