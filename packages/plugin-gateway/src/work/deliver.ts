// The stages of a delivery. Each either moves it on to the next, puts it back for another try, or ends it.

import { endMarker } from "@agent-perks/builtin"
import { isRejected, OUTCOMES } from "@agent-perks/ledger"
import type { Ending, RunResult } from "@agent-perks/runs"
import { messageOf } from "@agent-perks/system"
import type { Route, Setup } from "../config/load.ts"
import { scrub } from "../config/secrets.ts"
import type { Reply } from "../delivery.ts"
import { recordOf } from "../history.ts"
import { promptOf } from "../intake/decide.ts"
import { fill } from "../intake/template.ts"
import { type Attempt, end, fail, retry, save } from "./attempt.ts"
import { opensPullRequests, postsComments } from "./forge.ts"
import { NOT_MASKED, routeMasker } from "./mask.ts"
import { postReply } from "./post.ts"
import { SILENT, withoutDoneMarker } from "./prompt.ts"
import { draftOf, propose } from "./propose.ts"
import { PostError } from "./request.ts"

/** How long a delivery waits when its own project's daily limit is lower than the gateway's, or a reply has its session. */
const REFUSED_WAIT_MS = 60_000
/** Without this limit, a delivery that crashes its worker would be run, and paid for, forever. */
const MAX_CRASHES = 5

/** The verdict, if a reader of the comment would otherwise take the agent's word that the work is done. */
function cautionFor(route: Route, { code, verification }: RunResult): string | undefined {
  // A route that only comments is seldom meant to change a file, and `propose` itself tells of a rejected change.
  const isDue = opensPullRequests(route) ? code === "no-change" : postsComments(route) && isRejected(verification)
  return isDue ? verification?.summary : undefined
}

function replyOf(setup: Setup, route: Route, result: RunResult): Reply {
  const { masked, sessionID, cost } = result
  const isSilent = endMarker(result.ownText, SILENT)
  const words = isSilent ? "" : withoutDoneMarker(scrub(setup, result.safeText), route)
  const text = words && [cautionFor(route, result), words].filter(Boolean).join("\n\n")
  const outcome = isSilent && result.outcome === "done" && !result.change ? "quiet" : result.outcome
  return { text, masked, outcome, sessionID, cost, draft: opensPullRequests(route) ? draftOf(result) : undefined }
}

/** The first stage of a route with no agent. Its reply is not saved yet, since making it again costs nothing. */
async function fillIn(attempt: Attempt, route: Route): Promise<void> {
  const { setup, delivery } = attempt
  let reply: Reply
  try {
    const { isOn, mask } = await routeMasker(setup, route)
    if (postsComments(route) && !isOn) return fail(attempt, NOT_MASKED)
    reply = { text: await mask(fill(promptOf(route), delivery.values)), masked: isOn, outcome: "done" }
  } catch (error) {
    return fail(attempt, `The text could not be masked, so it was not sent. ${messageOf(error)}`)
  }
  attempt.progress = { stage: "post", failures: 0, reply }
  return post(attempt, route, reply)
}

/** Decides what follows a run that has left no reply to post. */
function afterFailedRun(attempt: Attempt, { outcome, code, reason, sessionID }: Ending): Promise<void> {
  const { progress, signal } = attempt
  if (outcome === "cancelled") return end(attempt, "cancelled")
  if (code === "daily-limit" || code === "session-busy")
    return retry(attempt, REFUSED_WAIT_MS, { refusals: (progress.refusals ?? 0) + 1 })
  // Another try would cost as much and end the same way, unless OpenCode never got as far as a session.
  if (outcome === "budget" || code === "not-masked" || (outcome === "timed-out" && sessionID))
    return end(attempt, "dead")
  // A service manager signals OpenCode along with the gateway, so a run that was stopped may look failed.
  if (signal.aborted) return retry(attempt, 0)
  return fail(attempt, reason, { isRunsOwn: true })
}

/** The stages `run` and `collect`. Once the agent has answered, another call of `runAgent` only collects its work. */
async function run(attempt: Attempt, route: Route): Promise<void> {
  const { setup, progress, signal } = attempt
  // With SQS, crashes are not counted in `crashes`. They show as `failures` beyond `max_attempts`.
  const crashes = Math.max(progress.crashes ?? 0, progress.failures - setup.settings.max_attempts + 1)
  if (progress.stage === "run" && crashes >= MAX_CRASHES)
    return end(attempt, "dead", { outcome: "failed", reason: "Its worker was killed each time that it ran." })

  const result = await attempt.runAgent(route, attempt, signal).catch(messageOf)
  if (typeof result === "string") return fail(attempt, result)
  attempt.result = result
  const stage = result.code === "not-collected" ? "collect" : OUTCOMES[result.outcome].answered ? "post" : "run"
  if (stage !== "post") {
    await save(attempt, { ...progress, stage, run: result.id, reason: undefined, reply: undefined })
    return afterFailedRun(attempt, result)
  }
  const reply = replyOf(setup, route, result)
  await save(attempt, { stage, run: result.id, failures: 0, reply })
  return post(attempt, route, reply)
}

async function post(attempt: Attempt, route: Route, reply: Reply): Promise<void> {
  const { progress } = attempt
  const { postingSince } = progress
  if (postsComments(route) && !postingSince) await save(attempt, { ...progress, postingSince: Date.now() })
  let ending: Partial<Ending>
  try {
    ending = await (opensPullRequests(route) ? propose : postReply)(attempt, route, reply, postingSince)
  } catch (error) {
    const refusal = error instanceof PostError ? error : undefined
    return fail(attempt, `Cannot post the reply: ${messageOf(error)}`, { refusal })
  }
  const isReplayed = !progress.run && !route.deliver_only
  const reason =
    (reply.outcome === "quiet" && "The agent had nothing to say.") ||
    ((progress.failures > 0 || isReplayed) && "The reply was posted on a later try.") ||
    (route.deliver_only && "No agent was needed.")
  return end(attempt, "done", { outcome: reply.outcome, ...(reason && { reason }), ...ending })
}

/** Takes a delivery on from its stage, as far as it can go now. */
export async function deliver(attempt: Attempt): Promise<void> {
  const { setup, delivery, progress } = attempt
  // If the last try was killed after its row had ended, what follows is decided from that record, with no new run or post.
  const record = recordOf(setup, attempt)
  if (record && record.outcome !== "interrupted") {
    attempt.result = record
    if (OUTCOMES[record.outcome].answered && record.code !== "not-collected") return end(attempt, "done")
    return progress.stage === "post" ? end(attempt, "dead") : afterFailedRun(attempt, record)
  }

  const route = setup.routes.get(delivery.route)
  if (!route) return fail(attempt, `There is no route "${delivery.route}" here.`)
  const problem = route.enabled ? route.problems.work : "it is switched off"
  if (problem) return fail(attempt, `The route cannot run: ${problem}.`)
  if (progress.stage === "post") return post(attempt, route, progress.reply)
  return route.deliver_only ? fillIn(attempt, route) : run(attempt, route)
}
