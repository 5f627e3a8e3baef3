import { endMarker, maskerOf } from "@agent-perks/builtin"
import { builtinCommand, parseCommand } from "@agent-perks/config"
import { describeOutcome, OUTCOMES } from "@agent-perks/ledger"
import type { Ending, RunResult } from "@agent-perks/runs"
import { finishRun } from "@agent-perks/runs/finish"
import { messageOf } from "@agent-perks/system"
import type { Route, Setup } from "../config/load.ts"
import { scrub } from "../config/secrets.ts"
import { type FinalState, identityOf, type Lease, type Log, labelOf, type Progress } from "../delivery.ts"
import { promptOf } from "../intake/decide.ts"
import { fill } from "../intake/template.ts"
import { type RunAgent, routeMasker } from "./agent.ts"
import { isCommentTarget, opensPullRequests, postsComments } from "./forge.ts"
import { postComment, postReply } from "./post.ts"
import { SILENT } from "./prompt.ts"
import { gaveUp, propose } from "./propose.ts"
import { PostError } from "./request.ts"

export interface WorkerContext {
  setup: Setup
  runAgent: RunAgent
  log: Log
}

/** What is known of deliveries and may not be on disk, as when that is full. It keeps a run or a post from being repeated. */
export type Unsaved = Map<string, { progress: Progress; state?: FinalState }>

/** How long a delivery waits when its own project's daily limit is lower than the gateway's, or a reply has its session. */
const REFUSED_WAIT_MS = 60_000
/** A forge can answer 404 for an issue that is seconds old, so even that is tried a few times. */
const MAX_LASTING_REFUSALS = 3
const MAX_BACKOFF_MS = 3_600_000
/** Without this limit, a delivery that crashes its worker would be run, and paid for, forever. */
const MAX_CRASHES = 5
const NOT_MASKED = "The reply could not be masked, so it was not sent."

/** A command such as `/goal` has the agent end its reply with a marker, which means nothing to whoever reads the post. */
function withoutDoneMarker(reply: string, route: Route): string {
  const marker = builtinCommand(parseCommand(promptOf(route))?.name)?.doneMarker
  return (marker ? reply.replace(new RegExp(`[*_\`]*${marker}[*_\`]*\\s*$`, "i"), "") : reply).trim()
}

/** Adds a run's result to the progress. `reply` is set if no further run is needed. */
function afterRun(setup: Setup, route: Route, before: Progress, result: RunResult): Progress {
  const { outcome, code, sessionID, denied, masked } = result
  const progress: Progress = {
    failures: before.failures,
    crashes: before.crashes,
    refusals: before.refusals,
    run: result.id,
    change: result.change,
    outcome,
    code,
    warnings: result.warnings.map((warning) => scrub(setup, warning)),
    sessionID,
    denied,
    masked,
    guarded: route.mustMask,
    reason: scrub(setup, result.reason),
    turns: result.turns,
    tokens: Math.max(before.tokens ?? 0, result.tokens),
    cost: Math.max(before.cost ?? 0, result.cost),
    durationMs: result.durationMs,
  }
  if (!OUTCOMES[outcome].answered) return progress
  const { reason = "", cost, turns, change } = progress
  if (opensPullRequests(route))
    progress.forPullRequest = { reason, code, cost, turns, change, screening: result.screening }
  if (endMarker(result.ownText, SILENT))
    return {
      ...progress,
      reply: "",
      ...(outcome === "done" &&
        !result.change && { outcome: "quiet", code: undefined, reason: "The agent had nothing to say." }),
    }
  if ((postsComments(route) && !masked) || (result.text && !result.safeText))
    return { ...progress, outcome: "failed", code: undefined, reason: NOT_MASKED }
  return { ...progress, failures: 0, reply: withoutDoneMarker(scrub(setup, result.safeText), route) }
}

/** Runs the agent unless a reply is already saved, and then posts the reply. */
export async function deliver(
  { setup, runAgent, log }: WorkerContext,
  lease: Lease,
  unsaved: Unsaved,
  stopping: AbortSignal,
): Promise<void> {
  const { settings, config } = setup
  const { delivery } = lease
  const route = setup.routes.get(delivery.route)
  const identity = identityOf(delivery)
  const kept = unsaved.get(identity)
  let progress = kept?.progress ?? lease.progress

  /** Whoever opened the issue would otherwise wait for an answer that never comes. The owner gets an alert either way. */
  async function sayItGaveUp(): Promise<void> {
    const { item, replayedAt, receivedAt } = delivery
    if (!route || route.problems.work || route.deliver_only || !postsComments(route) || !isCommentTarget(item)) return
    await postComment(route, item, gaveUp(progress.outcome ?? "failed"), replayedAt ?? receivedAt).catch((error) => {
      const warning = scrub(setup, `Cannot say on the issue that the run gave up: ${messageOf(error)}`)
      progress = { ...progress, warnings: [...(progress.warnings ?? []), warning] }
    })
  }

  async function finish(state: FinalState): Promise<void> {
    if (state === "dead" && progress.reply === undefined) await sayItGaveUp()
    const { outcome = "failed", reason = "", reply } = progress
    const unposted = state === "dead" && reply !== undefined
    const ending: Ending = {
      ...progress,
      outcome,
      reason,
      text: reply,
      ...(unposted && { outcome: "failed", code: undefined }),
    }
    const subject = {
      kind: "delivery",
      name: delivery.route,
      id: delivery.id,
      directory: route?.directory ?? config.directory,
    } as const
    unsaved.set(identity, { progress, state })
    // A run's row takes only one record, so that can come first and be repeated after a kill. Work with no row would get a second.
    const record = async (): Promise<string[]> =>
      (await finishRun({ ...subject, run: progress.run }, ending, { env: config.env })).problems
    if (progress.run) lease.save({ ...progress, finishingAs: state })
    const early = progress.run ? await record() : undefined
    // A delivery that is sent again after this has ended gets a new row in the ledger.
    await lease.finish({ ...progress, run: undefined, refusals: undefined, finishingAs: undefined }, state)
    unsaved.delete(identity)
    const finishing = early ?? record()
    log(
      state === "dead" ? "error" : "info",
      `${labelOf(delivery)}: ${describeOutcome({ ...subject, ...ending })}. ${reason}`,
    )
    for (const warning of [...(ending.warnings ?? []), ...(await finishing)])
      log("warn", `${labelOf(delivery)}: ${warning}`)
  }

  function fail(reason: string, refusal?: PostError): Promise<void> {
    const failures = (progress.failures ?? 0) + 1
    const posting = progress.reply !== undefined
    progress = {
      ...progress,
      failures,
      reason: scrub(setup, reason),
      outcome: posting || progress.outcome === "timed-out" ? progress.outcome : "failed",
    }
    if (failures >= (posting ? settings.max_deliver_attempts : settings.max_attempts)) return finish("dead")
    if (refusal?.isLasting && failures >= MAX_LASTING_REFUSALS) return finish("dead")
    const backoff = settings.retry_seconds * 1000 * 2 ** (failures - 1)
    const waitMs = Math.min(Math.max(backoff, refusal?.retryAfterMs ?? 0), MAX_BACKOFF_MS)
    log("warn", `${labelOf(delivery)}: ${progress.reason} Next try in ${waitMs / 1000} s.`)
    return retry(waitMs)
  }

  async function retry(waitMs: number): Promise<void> {
    unsaved.set(identity, { progress })
    await lease.retry(progress, waitMs)
    unsaved.delete(identity)
  }

  const decided = kept?.state ?? progress.finishingAs
  if (decided) return finish(decided)
  if (!route) return fail(`There is no route "${delivery.route}" here.`)
  const problem = route.enabled ? route.problems.work : "it is switched off"
  if (problem) return fail(`The route cannot run: ${problem}.`)

  if (progress.reply === undefined && route.deliver_only) {
    const text = scrub(setup, fill(promptOf(route), delivery.values))
    try {
      const masker = route.mustMask ? await routeMasker(setup, route) : maskerOf(undefined)
      const masked = masker.isOn
      if (postsComments(route) && !masked) return fail(NOT_MASKED)
      progress = {
        ...progress,
        failures: 0,
        outcome: "done",
        reason: "No agent was needed.",
        masked,
        guarded: route.mustMask,
        reply: await masker.mask(text),
      }
    } catch (error) {
      return fail(`The text could not be masked, so it was not sent. ${messageOf(error)}`)
    }
  }
  if (progress.reply === undefined) {
    // With SQS, crashes are not counted in `crashes`. They show as `failures` beyond `max_attempts`.
    if (Math.max(progress.crashes ?? 0, (progress.failures ?? 0) - settings.max_attempts + 1) >= MAX_CRASHES) {
      progress = { ...progress, outcome: "failed", reason: "Its worker was killed each time that it ran." }
      return finish("dead")
    }
    const result = await runAgent(route, delivery, AbortSignal.any([stopping, lease.lost ?? []].flat())).catch(
      messageOf,
    )
    if (typeof result === "string") return fail(result)
    progress = afterRun(setup, route, progress, result)
    if (result.code === "stopped") return finish("cancelled")
    if (result.code === "daily-limit" || result.code === "session-busy") {
      progress = { ...progress, refusals: (progress.refusals ?? 0) + 1 }
      return retry(REFUSED_WAIT_MS)
    }
    // Another try would cost as much and end the same way, unless OpenCode never got as far as a session.
    if (result.outcome === "budget" || (result.outcome === "timed-out" && result.sessionID)) return finish("dead")
    // A service manager signals OpenCode along with the gateway, so a run that was stopped may look failed.
    if (progress.reply === undefined && (stopping.aborted || lease.lost?.aborted)) return retry(0)
    if (progress.reply === undefined) return fail(progress.reason as string)
    unsaved.set(identity, { progress })
    lease.save(progress)
  }

  const beforePost = progress
  if (postsComments(route) && (progress.reply || opensPullRequests(route)) && !progress.postingSince) {
    progress = { ...progress, postingSince: Date.now() }
    unsaved.set(identity, { progress })
    lease.save(progress)
  }
  try {
    const ending = opensPullRequests(route)
      ? await propose(setup, route, delivery, beforePost)
      : { reason: await postReply(route, delivery, beforePost, log) }
    const reason = ending.reason ?? (progress.failures ? "The reply was posted on a later try." : progress.reason)
    progress = { ...progress, ...ending, reason }
  } catch (error) {
    return fail(`Cannot post the reply: ${messageOf(error)}`, error instanceof PostError ? error : undefined)
  }
  return finish("done")
}
