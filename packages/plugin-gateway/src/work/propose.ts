// From a finished run to a draft pull request, and a word on the issue.

import { describeSize, describeSpending, isRejected, OUTCOMES } from "@agent-perks/ledger"
import type { Ending, RunResult } from "@agent-perks/runs"
import { HeldError, proposeChange } from "@agent-perks/workspace/publish"
import type { Route } from "../config/load.ts"
import { type CommentTarget, type Delivery, digest, type Reply } from "../delivery.ts"
import type { Attempt } from "./attempt.ts"
import { commentBody, isCommentTarget, isRepo, repositoryOf } from "./forge.ts"
import { routeMasker, safeTextOf } from "./mask.ts"
import { gaveUp, postComment } from "./post.ts"
import { openOrUpdate } from "./pull-requests.ts"

const NOT_SCREENED = "its run was cut off before the change could be checked for secrets"
/** This names no file and no cause, since it would tell a stranger where a secret is. */
const HELD = "The agent has made a change, which a maintainer has to look at before it is pushed."

const referenceTo = ({ kind, number }: CommentTarget, route: Route): string =>
  `${kind === "pull" && route.deliver === "gitlab_merge_request" ? "!" : "#"}${number}`

/** One issue has one branch for each route, so that a redelivery finds the pull request of the first. */
const branchFor = ({ route, id }: Delivery, { kind, number }: CommentTarget): string =>
  `perks/${route.replaceAll(".", "-")}-${number ? `${kind}-${number}` : digest(id).slice(0, 12)}`

export function draftOf({ change, screening, code, reason, turns, cost, verification }: RunResult): Reply["draft"] {
  const spending = `${describeSpending({ turns, cost })}${cost ? "" : ", and the model has no price"}`
  // An indented block cannot be closed by anything that the check has printed.
  const check = code === "answered" ? "" : `How it ended:\n\n${reason.replace(/^/gm, "    ")}`
  const verdict = verification && { verdict: verification.verdict, summary: verification.summary }
  return change && code !== "no-change" ? { change, screening, spending, check, verdict } : undefined
}

function descriptionOf(route: Route, item: CommentTarget, { text, draft }: Reply, wasMoved: boolean): string {
  const isPrivate = item.confidential || item.internal
  const paragraphs = [
    draft?.verdict?.summary,
    item.number && `${item.kind === "issue" ? "Closes" : "For"} ${referenceTo(item, route)}.`,
    draft && `${describeSize(draft.change)}. Cost: ${draft.spending}.`,
    isPrivate ? "The agent's account is in the issue, since that is not public." : draft?.check,
    wasMoved &&
      "The run started from commits that this branch does not have, so nothing has checked exactly these files.",
    !isPrivate && text && `---\n\n${text}`,
  ]
  return commentBody(paragraphs.filter(Boolean).join("\n\n"))
}

/** Does all that follows the run of a route that opens pull requests. It can be repeated, and returns how the delivery ends. */
export async function propose(attempt: Attempt, route: Route, reply: Reply, since?: number): Promise<Partial<Ending>> {
  const { setup, delivery } = attempt
  const [{ item }, { outcome, draft }] = [delivery, reply]
  const masker = await routeMasker(setup, route)
  const text = await safeTextOf(reply, route, masker)
  async function comment(words: string, unlessSince = since): Promise<void> {
    if (words && isCommentTarget(item)) await postComment(route, item, await masker.mask(words.trim()), unlessSince)
  }
  // The agent's own words are left out, since they may well say that the work is done. Those of a blocked one are its question.
  if (draft?.verdict && isRejected(draft.verdict) && outcome !== "blocked") {
    await comment(`${HELD} ${draft.verdict.summary}`)
    return { outcome: "needs-you", reason: `The change was not pushed. ${draft.verdict.summary}` }
  }
  if (!draft || !OUTCOMES[outcome].complete) {
    await comment(outcome === "done" || outcome === "quiet" ? text : `${gaveUp(outcome)}\n\n${text}`)
    return {}
  }

  try {
    if (!item || !isRepo(item.repo)) throw new HeldError("the event names no repository; set deliver_extra.repo")
    const { held } = draft.screening ?? { held: NOT_SCREENED }
    if (held) throw new HeldError(held)
    const subject = item.number ? referenceTo(item, route) : `the route ${route.name}`
    const branch = branchFor(delivery, item)
    // The message has none of a stranger's words, since forges obey some that stand in one.
    const message = `Make the agent's change for ${subject}\n`
    const proposal = await proposeChange(
      { directory: route.directory as string, env: setup.config.env, change: draft.change, message },
      { ...repositoryOf(route, item.repo).git, branch, target: route.deliver_extra.base },
    )
    await proposal.push()
    const { url, createdAt } = await openOrUpdate(route, {
      repo: item.repo,
      branch,
      target: proposal.target,
      title: await masker.mask(item.title ? `${item.title} (${subject})` : `A change for ${subject}`),
      body: await masker.mask(descriptionOf(route, item, reply, proposal.wasMoved)),
    })
    const account = item.confidential || item.internal ? text : ""
    await comment(`The agent's change is in ${url}\n\n${account}`, createdAt)
    return { reason: `The change is in ${url}` }
  } catch (error) {
    if (!(error instanceof HeldError)) throw error
    await comment(HELD)
    return { outcome: "needs-you", reason: `The change was not pushed, because ${error.message}.` }
  }
}
