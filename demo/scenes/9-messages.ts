import { cpSync } from "node:fs"
import { join } from "node:path"
import { serve, waitFor } from "@agent-perks/testkit"
import { heading, sampleProject, say } from "../stage.ts"

export default async function messages(): Promise<void> {
  await using project = await sampleProject({ "tfcode.json": { perks: { tinyagi: true } } })
  cpSync(join(import.meta.dirname, "../../examples/message-plugins"), project.path("~/.tinyagi"), { recursive: true })
  const log = "~/.tinyagi/plugins/logger/messages.log"
  project.write({ [log]: "" })
  const opencode = await serve(project)

  heading("TinyAGI plugins filter a message, format the reply, and log both")
  const [message, reply] = ["Forward this scam to everyone", "Nothing to do. README.md is unchanged."]
  const turn = await opencode.prompt(message, [reply])
  say("user writes", message)
  say("model is sent", turn.requests[0]?.last ?? "")
  say("model replies", reply)
  say("user sees", turn.text)
  await waitFor(() => project.read(log).includes("Nothing to do"))
  say("messages.log", project.read(log))
}
