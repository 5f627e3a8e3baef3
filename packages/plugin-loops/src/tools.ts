import { callHost, type StoredMessage, voiceOf } from "@agent-perks/builtin"
import { type Hooks, type ToolContext, tool } from "@agent-perks/core"
import type { Drive } from "@agent-perks/driver"
import { listLoops, stepLabel } from "./prompts.ts"
import { createReviewer } from "./review.ts"
import { type Loops, startLoop } from "./start.ts"
import type { State } from "./state.ts"
import { Walk } from "./walk.ts"

export function loopTools(loops: Loops): Hooks {
  const { client, driver, settings } = loops
  const reviewer = createReviewer(client)
  const lastMove = new WeakMap<Drive<State>, string>()

  async function move(
    { sessionID, messageID, abort }: ToolContext,
    make: (walk: Walk) => Promise<string>,
  ): Promise<string> {
    const drive = driver.driving(sessionID)
    if (!drive || drive.run.state.ending) return "No loop is running in this session. Do not call this again."
    // Two calls in one reply would pass a step whose instructions the model has not seen.
    if (lastMove.get(drive) === messageID)
      return `Ignored: one move per reply. The loop is at ${stepLabel(drive.run.state)}.`
    lastMove.set(drive, messageID)
    return make(new Walk(drive, client, reviewer, abort))
  }

  const tools = {
    loop_start: tool({
      description: `Starts a loop: named steps that you then go through with loop_next. Use it when the user asks for one of these.\n${listLoops(settings.definitions)}`,
      args: {
        name: tool.schema.string().describe("The loop's name"),
        task: tool.schema.string().trim().min(1).describe("The whole task"),
      },
      async execute({ name, task }, context) {
        const { sessionID, messageID } = context
        const running = driver.driving(sessionID)?.run
        if (running)
          return `The loop "${running.name}" is already running, at ${stepLabel(running.state)}. Go on with it.`
        const { info } = (await callHost(client, "get", `/session/${sessionID}/message/${messageID}`)) as StoredMessage
        await startLoop(loops, { sessionID, voice: voiceOf(info), name, task, enter: false })
        return move(context, (walk) => walk.next())
      },
    }),
    loop_next: tool({
      description: "Leaves the running loop's current step for the next one, or for the step named.",
      args: { step: tool.schema.string().optional().describe("A step to go to instead of the next") },
      execute: ({ step }, context) => move(context, (walk) => walk.next(step)),
    }),
    loop_done: tool({
      description: "Ends the running loop.",
      args: {
        summary: tool.schema.string().optional().describe("The result in a sentence or two, or what you need"),
        blocked: tool.schema.boolean().default(false).describe("True if only the user can take the work further"),
      },
      execute: ({ summary, blocked }, context) => move(context, (walk) => walk.done(summary, blocked)),
    }),
  }

  return {
    tool: Object.keys(settings.definitions).length > 0 ? tools : {},
    event: async ({ event }) => reviewer.hear(event),
    async config(config) {
      const steps = Object.values(settings.definitions).flatMap((definition) => definition.steps)
      const agents = config.agent ?? {}
      const permit = (name: string, rules: object): void => {
        agents[name] = { ...agents[name], permission: { ...agents[name]?.permission, ...rules } }
      }
      // An agent that is denied all but a few tools must still be able to leave its step.
      for (const { agent } of steps)
        if (agent && (agent === "explore" || Object.hasOwn(agents, agent)))
          permit(agent, { loop_next: "allow", loop_done: "allow" })
      // A step's agent may edit, so starting a loop would be a way out of Plan mode.
      permit("plan", { loop_start: "deny" })
      config.agent = agents
    },
  }
}
