import { serve } from "@agent-perks/testkit"
import { heading, sampleProject, say, showCalls } from "../stage.ts"

export default async function plugins(): Promise<void> {
  await using project = await sampleProject({ ".env": "DATABASE_PASSWORD=sample-only\n" })
  const opencode = await serve(project)

  heading("protect-env.ts blocks a read")
  showCalls(await opencode.prompt("What is in .env?", [{ tool: "read", args: { filePath: ".env" } }]))

  heading("stage.ts adds to the system prompt and to the shell's environment")
  const turn = await opencode.prompt("Where do we deploy?", [{ tool: "bash", args: { command: "echo $STAGE" } }])
  say("system prompt", `… ${turn.requests[0]?.system.split("\n").at(-1)}`)
  showCalls(turn)

  heading("top-words.ts adds a tool, whose arguments are checked and defaulted")
  const tries = [{ file: "README.md", limit: 0 }, { file: "README.md" }].map((args) => ({ tool: "top_words", args }))
  showCalls(await opencode.prompt("What is the README about?", tries))
}
