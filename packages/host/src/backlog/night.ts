// The one loop that serves a backlog: it starts each task when its turn has come, and has the finished ones join.

import { backlogRefusal, backlogTotals } from "@agent-perks/ledger"
import { checkDailyBudget, loadRunConfig } from "@agent-perks/runs/admit"
import { verdictOf } from "@agent-perks/runs/errors"
import { readLimits } from "@agent-perks/runs/limits"
import { recoverRuns } from "@agent-perks/runs/recover"
import { messageOf } from "@agent-perks/system"
import { type Night, rowOf } from "./gate.ts"
import { canJoin, joinSome } from "./join.ts"
import { capOf, STARTER } from "./options.ts"
import { nextRunOf, runTask, sendBack } from "./task-runs.ts"
import { lineageOf, metIn, type TaskStatus, tasksOf } from "./tasks.ts"

const POLL_MS = 500

/** After so many tasks in a row have failed before their first request, the cause is taken to be no one task's. */
const FALSE_STARTS = 3

/** Gives each task that `isWanted` one run, and works until nothing more can start or join. */
export async function workThrough(night: Night, isWanted: (task: TaskStatus) => boolean): Promise<void> {
  const { branch, signal, report } = night
  const { ledger } = branch
  const row = rowOf(night)
  const config = await loadRunConfig({ env: ledger.env, starter: STARTER }, row.directory)
  const slots = (await readLimits(config)).limits.max_parallel
  let tasks = tasksOf(ledger, row)
  const wanted = new Set(tasks.filter(isWanted).map(({ number }) => number))
  // A run that was killed a moment ago, or a reply, is still in the hands of another process. Its task is judged once it has ended.
  const elsewhere = new Set(tasks.flatMap(({ number, state }) => (state === "running" ? number : [])))
  const working = new Set<number | "joining">()
  let [falseStarts, mayJoin] = [0, true]
  let wake = (): void => {}

  function launch(key: number | "joining", work: Promise<void>): void {
    working.add(key)
    void work.finally(() => {
      working.delete(key)
      wake()
    })
  }

  async function join(): Promise<void> {
    try {
      const misfit = await joinSome(night)
      if (misfit) await sendBack(night, misfit)
    } catch (error) {
      // The changes go on waiting, and `perks resume` tries again.
      mayJoin = false
      night.pause ??= verdictOf(error, "workspace-failed")
    }
  }

  async function start(task: TaskStatus): Promise<void> {
    try {
      const options = nextRunOf(night, task, config)
      report({
        type: "note",
        text: `Task ${task.number} ${task.runs.length > 0 ? "goes on" : "starts"}: ${task.title}`,
      })
      const { outcome, code, reason, calls } = await runTask(night, task, options)
      falseStarts = outcome === "failed" && calls === 0 && code !== "check-cannot-work" ? falseStarts + 1 : 0
      if (falseStarts >= FALSE_STARTS) night.pause ??= { outcome, code, reason }
    } catch (error) {
      report({ type: "warning", text: `Task ${task.number} cannot go on: ${messageOf(error)}` })
    }
  }

  async function startTasks(): Promise<void> {
    const met = metIn(tasks)
    // A change that waits to join counts too, so that the next tasks do not start from a branch that is far behind.
    const busy = tasks.filter(
      ({ number, state }) =>
        working.has(number) || state === "running" || (state === "ready" && working.has("joining")),
    )
    const due = tasks.filter(
      ({ number, state, after }) =>
        wanted.has(number) && (state === "waiting" || state === "ended") && after.every((other) => met.has(other)),
    )
    for (const task of due.slice(0, Math.max(slots - busy.length, 0))) {
      const refusal = backlogRefusal(ledger, capOf(row)) ?? (await checkDailyBudget(config))
      if (refusal) night.pause ??= { outcome: "budget", ...refusal }
      if (night.pause || signal.aborted) return
      wanted.delete(task.number)
      launch(task.number, start(task))
    }
  }

  for (let seen = ""; ; ) {
    const wasIdle = working.size === 0
    const { runs, times } = backlogTotals(ledger, lineageOf(row))
    const now = `${runs} ${times} ${[...working]}`
    if (wasIdle || now !== seen) tasks = tasksOf(ledger, rowOf(night))
    for (const task of tasks)
      if (task.state !== "running" && elsewhere.delete(task.number) && isWanted(task)) wanted.add(task.number)
    const left = wanted.size
    const joins = !signal.aborted && mayJoin && !working.has("joining") && canJoin(tasks)
    if (joins) launch("joining", join())
    if (!signal.aborted && !night.pause) await startTasks()
    seen = joins ? "" : now
    // A reply runs in a process of its own, and its task is waited for too.
    const awaitsOther = tasks.some(({ number, state }) => state === "running" && !working.has(number))
    if (wasIdle && !joins && wanted.size === left && (signal.aborted || !awaitsOther)) return
    if (awaitsOther) await recoverRuns(ledger.env, { killedOnly: true })
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, POLL_MS)
      wake = () => resolve(clearTimeout(timer))
    })
  }
}
