import { isDeepStrictEqual } from "node:util"
import { type BuiltinContext, mergeHooks } from "@agent-perks/builtin"
import type { Hooks } from "@agent-perks/core"
import { type AgentSelection, isNote, slash } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { type Clock, systemClock } from "./clock.ts"
import { SessionController, type StopOptions } from "./controller.ts"
import { describeStop } from "./describe.ts"
import { controllerHooks } from "./hooks.ts"
import { type Limits, nothingSpent } from "./limits.ts"
import { Meter } from "./meter.ts"
import { statusLines } from "./status.ts"
import { addHistory, type Stop, type TaskPolicy, type TaskState } from "./task.ts"
import { openTaskStore } from "./task-store.ts"

type NewTask<State> = Pick<TaskState<State>, "sessionID" | "name" | "selection" | "override" | "limits" | "state">

export interface Driver<State> {
  /** Merge these after the plugin's `commandHooks`. */
  hooks: Hooks
  /** The session's controller, while this process drives it. */
  driving(sessionID: string): SessionController<State> | undefined
  /** The session's task, whatever its status. */
  find(sessionID: string): Promise<TaskState<State> | undefined>
  /** Call it from a command that then prompts, or from a tool. It replaces a task that is not active. */
  start(task: NewTask<State>): Promise<SessionController<State>>
  /** Call it from a command that then prompts. A task that was done, or had used up a limit, gets all of its limits afresh. */
  resume(task: TaskState<State>, selection: AgentSelection): Promise<SessionController<State>>
  /** Call it from a user's command, which gives its own answer. */
  stop(task: TaskState<State>, outcome: "paused" | "cancelled"): Promise<void>
  /** Applies a user's change to a task, and stores it. */
  edit(task: TaskState<State>, change: { name?: string; limits?: Limits; state?: State }): Promise<void>
}

/**
 * Continues sessions turn after turn, within limits, as `policy` decides. It lets a person's message go first, pauses on
 * Esc, never goes straight on after an error, never drives a subagent, and records every stop in the outcome log.
 */
export function createDriver<State>(
  context: BuiltinContext,
  policy: TaskPolicy<State>,
  clock: Clock = systemClock,
): Driver<State> {
  const { opencode, registry, run } = context
  // A task belongs to the user's project, and outlasts the workspace of any one run.
  const directory = run.checkout?.directory ?? context.directory
  const { kind } = policy
  const report = (error: unknown): void => opencode.notifyUser("error", `${kind}: ${messageOf(error)}`)
  const store = openTaskStore(policy, { env: context.config.env, clock, report })
  const status = statusLines(policy, context.config.env, run, clock.now)
  const controllers = new Map<string, SessionController<State>>()
  const strandedPrompts = new Set<string>()
  let recovered: Promise<void> | undefined
  let disposed = false

  /** The note also hands the session back to the user's own agent and model. */
  async function showStop(task: TaskState<State>): Promise<void> {
    if (task.stop) await opencode.postNote(task.sessionID, describeStop(kind, task, task.stop), task.selection)
  }

  async function recover(): Promise<void> {
    // A session may have been deleted in the meantime.
    for (const task of await store.recover(directory)) await showStop(task).catch(() => {})
  }

  async function takeOver(task: TaskState<State>): Promise<SessionController<State>> {
    const { sessionID } = task
    if ((await opencode.session(sessionID)).parentID) throw new Error(`A subagent's session cannot run a ${kind}.`)
    const busy = (await opencode.busySessions()).includes(sessionID)
    const owner = registry.drivers.get(sessionID)
    if (owner) throw new Error(`A ${owner} is already running in this session. See ${slash(owner)} status.`)
    const release = store.claim(sessionID)
    if (!release) throw new Error("Another OpenCode is running a goal or loop in this session.")
    task.within = run.starter
    await store.save(task).catch((error) => {
      release()
      throw error
    })
    // When the host shuts down, a listener's plugin may be disposed of before this one, so the listeners are copied now.
    const earlyListeners = [...registry.stopListeners]

    async function close(given: Stop, { quiet, hostGone }: StopOptions): Promise<void> {
      // To the task, a request that its run has refused looks like any other error.
      const stop = (given.outcome === "failed" && registry.runHalt?.()) || given
      const record = store.close(task, stop)
      status.show(task)
      if (controller.machine.strandedPrompt) strandedPrompts.add(sessionID)
      task.stopNotShown = hostGone
      await store.save(task).catch(report)
      release?.()
      // After an override the note is needed even for a quiet stop, to restore the user's agent and model.
      if (!hostGone && (!quiet || task.override) && !(disposed && opencode.oneShot)) await showStop(task).catch(report)
      const listeners = [...new Set([...earlyListeners, ...registry.stopListeners])]
      const announced = Promise.allSettled(listeners.map(async (listener) => listener(record)))
      controllers.delete(sessionID)
      registry.drivers.delete(sessionID)
      if (disposed) await announced
    }

    strandedPrompts.delete(sessionID)
    const deps = { ...context, policy, clock, save: store.save, close }
    const controller: SessionController<State> = new SessionController(task, deps, busy)
    controllers.set(sessionID, controller)
    status.follow(controller)
    registry.drivers.set(sessionID, kind)
    if (opencode.oneShot)
      opencode.notifyUser("warn", `\`opencode run\` ends after one turn. To see a ${kind} through, use \`perks run\`.`)
    return controller
  }

  function refuseIfElsewhere({ status, sessionID }: TaskState<State>): void {
    if (status === "active" && !controllers.has(sessionID))
      throw new Error(`Another OpenCode is running this ${kind}. Do that there.`)
  }

  async function find(sessionID: string): Promise<TaskState<State> | undefined> {
    const controller = controllers.get(sessionID)
    controller?.machine.meter.updateTime(clock.now())
    if (controller) return controller.task
    await recovered
    await recover()
    return store.find(sessionID)
  }

  const lifetime: Hooks = {
    // The recovery is not awaited here, because the host answers no call until every plugin has started.
    async config() {
      recovered ??= recover().catch(report)
    },
    async "chat.message"(_, { parts }) {
      if (!isNote(parts)) await recovered
    },
    async dispose() {
      disposed = true
      const stops = [...controllers.values()].map(async (controller) => {
        // `opencode run` exits after its first turn, but that turn still gets its decision.
        if (opencode.oneShot) await controller.decided()
        await controller.stop(
          { outcome: "interrupted", reason: "OpenCode was closed or reloaded." },
          { hostGone: true },
        )
      })
      await Promise.all(stops)
    },
  }

  return {
    hooks: mergeHooks(lifetime, controllerHooks(opencode, policy, controllers, strandedPrompts, clock)),
    driving: (sessionID) => controllers.get(sessionID),
    find,
    async start(given) {
      const history = [...((await find(given.sessionID))?.history ?? [])]
      const task: TaskState<State> = {
        ...given,
        directory,
        status: "active",
        spent: nothingSpent(),
        logged: nothingSpent(),
        handoff: "",
        history,
      }
      addHistory(task, `started: ${task.name}`, clock.date())
      return takeOver(task)
    },
    async resume(paused, chosen) {
      refuseIfElsewhere(paused)
      if (paused.status === "active") throw new Error(`This ${kind} is already running.`)
      const { override, stop } = paused
      // The context is measured anew, since the user may have compacted it.
      const used = { ...paused.spent, context: 0 }
      // The task may have stopped for another reason in the very turn that used a limit up.
      const usedUp = new Meter({ ...paused, spent: used }, run, clock.now()).overLimit(clock.now())
      const spent = usedUp || ["budget", "timed-out", "done"].includes(stop?.outcome ?? "") ? nothingSpent() : used
      // A client that still shows our override sends it back, which is not a choice of the user's.
      const repeatsOverride =
        override && isDeepStrictEqual([override.agent, override.model], [chosen.agent, chosen.model])
      const selection = repeatsOverride ? paused.selection : chosen
      const task: TaskState<State> = {
        ...paused,
        status: "active",
        stop: undefined,
        spent,
        logged: { ...spent },
        selection,
      }
      addHistory(task, "resumed", clock.date())
      return takeOver(task)
    },
    async stop(task, outcome) {
      refuseIfElsewhere(task)
      const stop = { outcome, reason: outcome === "paused" ? "You paused it." : "You ended it." }
      const controller = controllers.get(task.sessionID)
      if (controller) return controller.stop(stop, { quiet: true })
      task.within = run.starter
      store.close(task, stop)
      status.show(task)
      await store.save(task)
    },
    async edit(task, change) {
      refuseIfElsewhere(task)
      Object.assign(task, change)
      addHistory(task, `edited: ${task.name}`, clock.date())
      controllers.get(task.sessionID)?.feed({ type: "limits" })
      await store.save(task)
    },
  }
}
