// Puts the changes that are done on the backlog's branch. Those that wait together are checked together.

import { relative } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import {
  amendRecord,
  type Change,
  type EndCode,
  type OutcomeRecord,
  type Row,
  updateDetails,
} from "@agent-perks/ledger"
import { changedGuard, guardsOf } from "@agent-perks/runs/check"
import { advance, commitMessage, dropEmpty, fold, type Joined, readTip, stack } from "@agent-perks/workspace/backlog"
import { type Judgement, judge, type Night, rowOf } from "./gate.ts"
import { isReady, metIn, type TaskStatus, tasksOf } from "./tasks.ts"

const CHECKED_OUT_POLL_MS = 1000

/** A run whose change is done, and its task. */
export interface Ready {
  task: TaskStatus
  run: Row
}

/** A change that its agent might make fit, with why it does not. */
export type Misfit = Ready & { why: string }

/** The changes that wait to join, in the order in which they were done. */
const readyIn = (tasks: TaskStatus[]): Ready[] =>
  tasks
    .flatMap((task) =>
      task.state === "held" || task.state === "running" ? [] : task.runs.filter(isReady).map((run) => ({ task, run })),
    )
    .sort((a, b) => a.run.at - b.run.at)

/** Makes a run that was done one that needs a person. */
export function leaveOut({ branch, report }: Night, { task, run }: Ready, code: EndCode, reason: string): void {
  amendRecord(branch.ledger, run.id, { ...(run.record as OutcomeRecord), outcome: "needs-you", code, reason })
  report({ type: "note", text: `Task ${task.number} does not join. ${reason}` })
}

/** `words` take the place of the task's own. */
function messageFor({ task: { title, task, detail }, run }: Ready, words?: string): string {
  const { verdict, summary } = run.record?.verification ?? {}
  const own = [title, ...task.text.split("\n").slice(1), detail && `\n${detail}`].filter(Boolean).join("\n")
  return commitMessage(words ?? own, run.id, verdict === "unchecked" ? undefined : summary)
}

/** Moving a branch that is checked out would make the user's files look like its undoing. */
async function freeTip({ branch, signal, report }: Night): Promise<string> {
  for (let poll = 0; ; poll++) {
    const { commit, worktree } = await readTip(branch)
    if (!worktree) return commit
    if (poll === 0) report({ type: "note", text: `Nothing joins while its branch is checked out in ${worktree}.` })
    await sleep(CHECKED_OUT_POLL_MS, undefined, { signal })
  }
}

type Layer = Ready & { joined: Joined }

/** Stacks the changes on `tip`, up to `limit` of them. A conflict is certain only for the first, so a later one waits for its turn. */
async function stackAll(
  night: Night,
  tip: string,
  tasks: TaskStatus[],
  ready: Ready[],
  limit: number,
): Promise<Layer[] | Misfit> {
  const { branch } = night
  const row = rowOf(night)
  const { config } = await guardsOf(row, branch.ledger.env)
  const list = row.details.plan?.file && relative(branch.start.root, row.details.plan.file)
  const met = metIn(tasks)
  const layers: Layer[] = []
  for (const { task, run } of ready) {
    if (layers.length >= limit || !task.after.every((number) => met.has(number))) continue
    const message = messageFor({ task, run }, task.joined ? run.details.answer : undefined)
    const candidate = { run: run.id, change: run.details.change as Change, message }
    const { joined, conflicts } = await stack(branch, layers.at(-1)?.joined.commit ?? tip, candidate, list)
    if (!joined && layers.length > 0) continue
    if (conflicts.length > 0)
      return { task, run, why: `It conflicts with the branch in: ${conflicts.slice(0, 8).join(", ")}` }
    const refusal = joined && (await changedGuard(branch.checkout.git, branch.start.root, config, candidate))
    if (refusal) leaveOut(night, { task, run }, "changes-settings", refusal)
    else if (!joined) await dropEmpty(branch, run)
    else {
      layers.push({ task, run, joined })
      met.add(task.number)
    }
  }
  return layers
}

/** How many of the layers, from the first on, pass together. It checks all of them at once, and bisects only on a failure. */
async function passingLayers(
  night: Night,
  layers: Layer[],
  joined: TaskStatus[],
): Promise<Judgement & { count: number }> {
  const found: Judgement & { count: number } = { count: 0 }
  for (
    let failing = layers.length + 1, next = layers.length;
    next > found.count;
    next = Math.floor((found.count + failing) / 2)
  ) {
    const own = layers.slice(0, next)
    const judgement = await judge(night, (own.at(-1) as Layer).joined.commit, [
      ...joined,
      ...own.map(({ task }) => task),
    ])
    Object.assign(found, judgement)
    if (judgement.failure) failing = next
    else found.count = next
  }
  return found
}

/** Moves further work on a task into the task's commit. It stays a commit of its own if it builds on a later task. */
async function foldIn(night: Night, ready: Ready): Promise<void> {
  const { branch } = night
  const { commit: tip } = await readTip(branch)
  const runs = ready.task.runs.map(({ id }) => id)
  const folded = await fold(branch, tip, runs, messageFor(ready))
  if (!folded) return
  const { failure } = folded.commit === folded.tip ? {} : await judge(night, folded.commit, [ready.task])
  if (!failure) await advance(branch, tip, [{ commit: folded.tip }])
}

/** Joins as many waiting changes as it can in one move of the branch, and returns the next one if that does not fit. `only` names one task. */
export async function joinSome(night: Night, only?: number): Promise<Misfit | undefined> {
  const { branch, report } = night
  const tip = await freeTip(night)
  const row = rowOf(night)
  const tasks = tasksOf(branch.ledger, row)
  const ready = readyIn(tasks).filter(({ task }) => only === undefined || task.number === only)
  // Until the list's check has passed, any change may be the one from which it counts.
  const limit = row.details.check && !row.details.hasPassed ? 1 : ready.length
  const layers = await stackAll(night, tip, tasks, ready, limit)
  if (!Array.isArray(layers)) return layers

  const { count, failure, hasPassed } = await passingLayers(
    night,
    layers,
    tasks.filter(({ joined }) => joined),
  )
  const passed = layers.slice(0, count)
  if (
    count > 0 &&
    !(await advance(
      branch,
      tip,
      passed.map(({ joined }) => joined),
    ))
  )
    return undefined
  if (hasPassed) updateDetails(branch.ledger, branch.id, { hasPassed })
  for (const { task } of passed) report({ type: "note", text: `Task ${task.number} has joined: ${task.title}` })
  for (const layer of passed.filter(({ task }) => task.runs.length > 1)) await foldIn(night, layer)
  const culprit = layers[count]
  return culprit && { ...culprit, why: `${failure?.summary} on the branch with it.` }
}

/** Whether `joinSome` has anything to try. */
export function canJoin(tasks: TaskStatus[]): boolean {
  const met = metIn(tasks)
  return readyIn(tasks).some(({ task }) => task.after.every((number) => met.has(number)))
}
