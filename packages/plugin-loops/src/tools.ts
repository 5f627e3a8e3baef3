import { briefTools } from "@agent-perks/builtin"
import { type Hooks, type ToolContext, tool } from "@agent-perks/core"
import type { SessionController } from "@agent-perks/driver"
import { AGENTS, selectionOf } from "@agent-perks/opencode"
import { stepLabel } from "./prompts.ts"
import { listChoices } from "./ready.ts"
import { createReviewer } from "./review.ts"
import { type Loops, startLoop } from "./start.ts"
import type { State } from "./state.ts"
import { StepTransition } from "./transition.ts"

export function loopTools(loops: Loops): Hooks {
  const { opencode, driver, settings } = loops
  const reviewer = createReviewer(loops)
  const lastMove = new WeakMap<SessionController<State>, string>()

  async function move(
    { sessionID, messageID, abort }: ToolContext,
    make: (transition: StepTransition) => Promise<string>,
  ): Promise<string> {
    const controller = driver.driving(sessionID)
    if (!controller || controller.task.state.ending)
      return "No loop is running in this session. Do not call this again."
    // Two calls in one reply would pass a step whose instructions the model has not seen.
    if (lastMove.get(controller) === messageID)
      return `Ignored: one move per reply. The loop is at ${stepLabel(controller.task.state)}.`
    lastMove.set(controller, messageID)
    return make(new StepTransition(controller, loops, reviewer, abort))
  }

  const tools = {
    loop_start: tool({
      description: `Starts a loop, if the user asks for one: ${listChoices(settings.definitions)}.`,
      args: {
        name: tool.schema.string().describe("The loop's name"),
        task: tool.schema.string().trim().min(1).describe("The whole task"),
      },
      async execute({ name, task }, context) {
        const { sessionID, messageID } = context
        const running = driver.driving(sessionID)?.task
        if (running)
          return `The loop "${running.name}" is already running, at ${stepLabel(running.state)}. Go on with it.`
        const { info } = await opencode.message(sessionID, messageID)
        await startLoop(loops, { sessionID, selection: selectionOf(info), name, task, enter: false })
        return move(context, (transition) => transition.next())
      },
    }),
    loop_next: tool({
      description: "Goes to the loop's next step.",
      args: { step: tool.schema.string().optional().describe("A step to go to instead of the next") },
      execute: ({ step }, context) => move(context, (transition) => transition.next(step)),
    }),
    loop_done: tool({
      description: "Ends the loop.",
      args: {
        summary: tool.schema.string().optional().describe("The result in a sentence or two, or what you need"),
        blocked: tool.schema.boolean().default(false).describe("True if only the user can take the work further"),
      },
      execute: ({ summary, blocked }, context) => move(context, (transition) => transition.done(summary, blocked)),
    }),
  }

  return {
    ...briefTools(tools),
    event: async ({ event }) => reviewer.onEvent(event),
    async config(config) {
      const steps = Object.values(settings.definitions).flatMap((definition) => definition.steps)
      const agents = config.agent ?? {}
      const permit = (name: string, rules: object): void => {
        agents[name] = { ...agents[name], permission: { ...agents[name]?.permission, ...rules } }
      }
      // An agent that is denied all but a few tools must still be able to leave its step.
      for (const { agent } of steps)
        if (agent && (agent === AGENTS.explore || Object.hasOwn(agents, agent)))
          permit(agent, { loop_next: "allow", loop_done: "allow" })
      // A step's agent may edit, so starting a loop would be a way out of Plan mode.
      permit(AGENTS.plan, { loop_start: "deny" })
      config.agent = agents
    },
  }
}
