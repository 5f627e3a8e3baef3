import { serve, waitFor } from "@agent-perks/testkit"
import { heading, sampleProject, say } from "../stage.ts"

export default async function loops(): Promise<void> {
  const steps = [
    { name: "build", prompt: "Make the change." },
    { name: "review", review: true, model_swap: "mock/m2", prompt: "Is the change complete?" },
    { name: "report", agent: "plan", prompt: "Report what changed." },
  ]
  await using project = await sampleProject({
    "tfcode.json": { perks: { loops: true }, loops: { definitions: { change: { steps } } } },
  })
  const opencode = await serve(project)
  const next = { tool: "loop_next" }
  const script = [
    next,
    "The title is missing. [review:changes]",
    next,
    "[review:approve]",
    { tool: "loop_done" },
    "The README has a title.",
  ]

  heading("A loop: a second model reviews in a fresh session, and sends the work back once")
  say("you type", "/loop change Give the README a title")
  const { sessionID } = await opencode.command("loop", "change Give the README a title", script)
  const lastText = async (): Promise<string> => (await opencode.notes(sessionID)).at(-1) ?? ""
  await waitFor(async () => (await lastText()).startsWith("Loop "))
  say("you type", "/loop status")
  await opencode.command("loop", "status", [], { sessionID })
  say("it answers", await lastText())
}
