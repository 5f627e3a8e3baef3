// From a finished run to a draft pull request, and a word on the issue.

import { type Change, describeSize, describeSpending, OUTCOMES, type Outcome } from "@agent-perks/ledger"
import { HeldError, proposeChange } from "@agent-perks/workspace/publish"
import type { Route, Setup } from "../config/load.ts"
import { type CommentTarget, type Delivery, digest, type Progress } from "../delivery.ts"
import { commentBody, isCommentTarget, isRepo, repositoryOf } from "./forge.ts"
import { postComment, requireMasked } from "./post.ts"
import { openOrUpdate } from "./pull-requests.ts"

const NOT_SCREENED = "its run was cut off before the change could be checked for secrets"
/** This names no file and no cause, since it would tell a stranger where a secret is. */
const HELD = "The agent has made a change, which a maintainer has to look at before it is pushed."

export const gaveUp = (outcome: Outcome): string =>
  `The agent gave up on this (${OUTCOMES[outcome].words}), and it needs a person.`

const referenceTo = ({ kind, number }: CommentTarget, route: Route): string =>
  `${kind === "pull" && route.deliver === "gitlab_merge_request" ? "!" : "#"}${number}`

/** One issue has one branch for each route, so that a redelivery finds the pull request of the first. */
const branchFor = ({ route, id }: Delivery, { kind, number }: CommentTarget): string =>
  `perks/${route.replaceAll(".", "-")}-${number ? `${kind}-${number}` : digest(id).slice(0, 12)}`

function describeCheck({ code, reason = "" }: Progress): string {
  if (code === "answered") return "No check was run."
  // An indented block cannot be closed by anything that the check has printed.
  return `How it ended:\n\n${reason.replace(/^/gm, "    ")}`
}

function descriptionOf(
  route: Route,
  item: CommentTarget,
  progress: Progress,
  change: Change,
  wasMoved: boolean,
): string {
  const run: Progress = progress.forPullRequest ?? {}
  const isPrivate = item.confidential || item.internal
  const paragraphs = [
    item.number && `${item.kind === "issue" ? "Closes" : "For"} ${referenceTo(item, route)}.`,
    `${describeSize(change)}. Cost: ${describeSpending(run)}${run.cost ? "" : ", and the model has no price"}.`,
    isPrivate ? "The agent's account is in the issue, since that is not public." : describeCheck(run),
    wasMoved &&
      "The run started from commits that this branch does not have, so nothing has checked exactly these files.",
    !isPrivate && progress.reply && `---\n\n${progress.reply}`,
  ]
  return commentBody(paragraphs.filter(Boolean).join("\n\n"))
}

/** Does all that follows the run of a route that opens pull requests. It can be repeated, and returns how the delivery ends. */
export async function propose(setup: Setup, route: Route, delivery: Delivery, progress: Progress): Promise<Progress> {
  const { item } = delivery
  const { outcome = "failed", reply = "" } = progress
  const change = progress.forPullRequest?.change
  async function comment(text: string, since = progress.postingSince): Promise<void> {
    if (text && isCommentTarget(item)) await postComment(route, item, text.trim(), since)
  }
  requireMasked(route, progress)
  if (!change || !OUTCOMES[outcome].complete) {
    await comment(outcome === "done" || outcome === "quiet" ? reply : `${gaveUp(outcome)}\n\n${reply}`)
    return {}
  }

  try {
    if (!item || !isRepo(item.repo)) throw new HeldError("the event names no repository; set deliver_extra.repo")
    const { held } = progress.forPullRequest?.screening ?? { held: NOT_SCREENED }
    if (held) throw new HeldError(held)
    const subject = item.number ? referenceTo(item, route) : `the route ${route.name}`
    const branch = branchFor(delivery, item)
    // The message has none of a stranger's words, since forges obey some that stand in one.
    const message = `Make the agent's change for ${subject}\n`
    const proposal = await proposeChange(
      { directory: route.directory as string, env: setup.config.env, change, message },
      { ...repositoryOf(route, item.repo).git, branch, target: route.deliver_extra.base },
    )
    await proposal.push()
    const { url, createdAt } = await openOrUpdate(route, {
      repo: item.repo,
      branch,
      target: proposal.target,
      title: item.title ? `${item.title} (${subject})` : `A change for ${subject}`,
      body: descriptionOf(route, item, progress, change, proposal.wasMoved),
    })
    const account = item.confidential || item.internal ? reply : ""
    await comment(`The agent's change is in ${url}\n\n${account}`, createdAt)
    return { reason: `The change is in ${url}` }
  } catch (error) {
    if (!(error instanceof HeldError)) throw error
    await comment(HELD)
    return { outcome: "needs-you", code: undefined, reason: `The change was not pushed, because ${error.message}.` }
  }
}
