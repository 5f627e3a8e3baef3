import { callHost, findAgent, findModel, type HostGet, pickKnown, type Voice } from "@agent-perks/builtin"
import type { Client } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { Step } from "./settings.ts"

export interface Cast {
  /** Who answers in this step. */
  voice: Voice
  /** The step's prompt, with the text of its skills. */
  briefing: string
}

/** Asks the host for each list once. */
export function catalogOf(client: Client): HostGet {
  const answers = new Map<string, Promise<unknown>>()
  return function get(path) {
    const answer = answers.get(path) ?? callHost(client, "get", path)
    answers.set(path, answer)
    return answer
  }
}

async function skillText(get: HostGet, name: string): Promise<string> {
  const { content, location } = pickKnown(
    "skill",
    name,
    (await get("/skill")) as { name: string; content: string; location: string }[],
  )
  return `Follow this skill. Its paths are relative to ${location}.\n<skill name=${JSON.stringify(name)}>\n${content.trim()}\n</skill>`
}

/** Looks up what a step names, and throws if the host knows no such agent, model or skill. */
export async function castStep(get: HostGet, step: Step, user: Voice): Promise<Cast> {
  try {
    const name = step.reviewer ?? step.agent
    const agent = name ? await findAgent(get, name) : undefined
    const skills = await Promise.all((step.skills ?? []).map((skill) => skillText(get, skill)))
    // A variant belongs to its model.
    const { model, variant } = step.model_swap
      ? { model: await findModel(get, step.model_swap), variant: undefined }
      : agent?.model
        ? { model: agent.model, variant: agent.variant ?? undefined }
        : user
    return {
      voice: { agent: agent?.name ?? user.agent, model, variant },
      briefing: [step.prompt, ...skills].join("\n\n"),
    }
  } catch (error) {
    throw new Error(`Step "${step.name}": ${messageOf(error)}`)
  }
}
