import { setTimeout as sleep } from "node:timers/promises"
import { type Api, type NewMessage, type PromptResult, writtenBy } from "@agent-perks/opencode"

export const GO_ON = "The last request to the model failed. Go on with the task from where you were."

/** OpenCode 1 takes a prompt that comes just as a turn fails for part of that turn, and never answers it. */
export const GO_ON_AFTER_MS = 1000

/** Prompts a session again for as long as its turns end in an error that `goesOn` accepts. `turn` is how the first has ended. */
export async function goOnAfterErrors(
  api: Pick<Api, "prompt">,
  { sessionID, ...selection }: Omit<NewMessage, "parts"> & { sessionID: string },
  turn: PromptResult,
  goesOn: (error: unknown) => Promise<boolean> | boolean | undefined,
): Promise<PromptResult> {
  let last = turn
  while (last.error && (await goesOn(last.error))) {
    await sleep(GO_ON_AFTER_MS)
    const parts = [{ type: "text", text: GO_ON, metadata: writtenBy("perks") }]
    last = await api.prompt(sessionID, { ...selection, parts })
  }
  return last
}
