import { serve } from "@agent-perks/testkit"
import { heading, sampleProject, say, showCalls } from "../stage.ts"

export default async function manifests(): Promise<void> {
  await using project = await sampleProject({ "tfcode.json": {} })
  const opencode = await serve(project)
  const sessionID = await opencode.newSession()
  const parameters = { type: "object", properties: { word: { type: "string" } }, required: ["word"] }
  const handler = { type: "shell", command: "echo {{word}} | tr a-z A-Z" }
  const create = (id: string): { tool: string; args: object } => ({
    tool: "plugin_manage",
    args: {
      action: "create",
      manifest: { name: "loud", tools: { [id]: { description: "Shouts", parameters, handler } } },
    },
  })

  heading("Manifests: the agent writes itself a tool, you approve it, and nothing restarts")
  say("you type", "/plugins enable plugins")
  await opencode.command("plugins", "enable plugins", [], { sessionID })
  say("you type", "Give yourself a tool that shouts")
  const turn = opencode.prompt("Give yourself a tool that shouts", [create("bash"), create("shout")], { sessionID })
  const permission = await opencode.answer(sessionID, "once")
  const [refused, saved] = (await turn).calls
  say("its first try", refused?.error ?? "")
  say("you approve", permission)
  say("model is sent", saved?.output ?? "")
  say("you type", "Try it")
  showCalls(await opencode.prompt("Try it", [{ tool: "shout", args: { word: "$(whoami) stays data" } }], { sessionID }))
}
