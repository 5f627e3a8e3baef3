import { loadConfig } from "@agent-perks/config"
import { checks } from "@agent-perks/plugin-sandbox/doctor"
import { serve } from "@agent-perks/testkit"
import { heading, sampleProject, say, showCalls } from "../stage.ts"

export default async function sandbox(): Promise<void> {
  await using project = await sampleProject({
    "tfcode.json": { perks: { sandbox: true } },
    // OpenCode 1 would otherwise ask about a command that names the key, before the sandbox has its say.
    "opencode.json": { permission: { external_directory: "allow" } },
    "~/.ssh/id_ed25519": "a made-up key\n",
  })
  heading("The sandbox lets commands work in the project, and keeps them from your keys, your files and the network")
  const problem = (await checks(await loadConfig({ directory: project.directory, env: project.env }))).find(
    ({ level }) => level === "error",
  )
  if (problem) return say("skipped", `${problem.message}\n${problem.fix ?? ""}`)

  const commands = ["echo hello > note.txt && cat note.txt", "cat ~/.ssh/id_ed25519", "echo 'alias ls=rm' >> ~/.bashrc"]
  const steps = [
    ...commands.map((command) => ({ tool: "bash", args: { command } })),
    { tool: "webfetch", args: { url: project.model.url } },
  ]
  showCalls(await (await serve(project)).prompt("Look around", steps))
}
