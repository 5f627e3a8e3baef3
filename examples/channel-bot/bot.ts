// A bot whose channel is the terminal: each line of input is a message. From the repository's root:
//
//   echo "What is in README.md" | TINYAGI_HOME=examples/message-plugins bun examples/channel-bot/bot.ts
//
// Its agent only repeats what it is sent. Give it a command to have a real one: bun examples/channel-bot/bot.ts opencode run
import { createInterface } from "node:readline"
import { createHost } from "agent-perks/embed"

const command = process.argv.slice(2)
const agent = { id: command[0] ?? "echo" }

async function askAgent(text: string): Promise<string> {
  if (command.length === 0) return `You said: ${text}`
  // The message goes in on stdin, so that it can never be taken for an option.
  const child = Bun.spawn(command, { stdin: new Blob([text]), stderr: "ignore" })
  const reply = await new Response(child.stdout).text()
  if ((await child.exited) !== 0) throw new Error(`${agent.id} exited with code ${child.exitCode}`)
  return reply.trim()
}

const host = await createHost({ directory: process.cwd() })
host.messages.emit("processor_start", { agents: [agent.id], teams: [] })

for await (const message of createInterface({ input: process.stdin })) {
  try {
    const { text, metadata } = await host.messages.handle(
      { channel: "terminal", sender: "you", message, agent },
      askAgent,
    )
    console.log(`bot (${metadata.parseMode ?? "plain"}): ${text}`)
  } catch (error) {
    console.error(`No reply: ${(error as Error).message}`)
  }
}
await host.dispose()
