import { type AgentSelection, type Api, findAgent, findModel, pickKnown } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import type { Step } from "./settings.ts"

export interface ResolvedStep {
  /** Who answers in this step. */
  selection: AgentSelection
  /** The step's prompt, with the text of its skills. */
  briefing: string
}

async function skillText(api: Api, name: string): Promise<string> {
  const { content, location } = pickKnown("skill", name, await api.skills())
  return `Follow this skill. Its paths are relative to ${location}.\n<skill name=${JSON.stringify(name)}>\n${content.trim()}\n</skill>`
}

/** Looks up what a step names, and throws if the host knows no such agent, model or skill. */
export async function resolveStep(api: Api, step: Step, user: AgentSelection): Promise<ResolvedStep> {
  try {
    const name = step.reviewer ?? step.agent
    const agent = name ? await findAgent(api, name) : undefined
    const skills = await Promise.all((step.skills ?? []).map((skill) => skillText(api, skill)))
    // A variant belongs to its model, so the user's is dropped when the step changes the model.
    const { model, variant } = step.model_swap
      ? { model: await findModel(api, step.model_swap), variant: undefined }
      : agent?.model
        ? { model: agent.model, variant: agent.variant ?? undefined }
        : user
    return {
      selection: { agent: agent?.name ?? user.agent, model, variant },
      briefing: [step.prompt, ...skills].join("\n\n"),
    }
  } catch (error) {
    throw new Error(`Step "${step.name}": ${messageOf(error)}`)
  }
}
