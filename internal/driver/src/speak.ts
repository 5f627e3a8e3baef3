import { callHost, postNote, writtenBy } from "@agent-perks/builtin"
import type { Client } from "@agent-perks/core"
import { describeOutcome } from "@agent-perks/outcomes"
import type { Prompt, Run } from "./run.ts"

/** Sends a prompt as the run's agent and model. `into` a running turn, it takes effect from the next model call. */
export async function sendPrompt(
  client: Client,
  run: Run<unknown>,
  { prompt, status }: Prompt,
  into = false,
): Promise<void> {
  const parts = [
    { type: "text", text: status, metadata: { ...writtenBy("perks"), perksStatus: status } },
    { type: "text", text: prompt, synthetic: true, metadata: writtenBy("perks") },
  ]
  const body = { ...(run.swap ?? run.voice), parts, noReply: into }
  await callHost(client, "post", `/session/${run.sessionID}/${into ? "message" : "prompt_async"}`, body)
}

/** Shows in the session why a run stopped, and thereby hands the session back to the user's own agent and model. */
export async function showStop(client: Client, kind: "goal" | "loop", run: Run<unknown>): Promise<void> {
  if (!run.stop) return
  const headline = describeOutcome({ kind, outcome: run.stop.outcome, ...run.spent })
  const next = run.status === "paused" ? `\nGo on with /${kind} resume` : ""
  await postNote(client, run.sessionID, `${headline}. ${run.stop.reason}${next}`, { voice: run.voice })
}
