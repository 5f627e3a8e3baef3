import { cpSync } from "node:fs"
import { join } from "node:path"
import { styleText } from "node:util"
import { createSandbox, type Files, type Sandbox, type Turn } from "@agent-perks/testkit"
import { demoFolder, PERKS } from "./records.ts"

export const HUB: string = join(import.meta.dirname, "..")

/** A copy of the sample project in a throwaway home, with the hub in OpenCode's `plugin` list. */
export async function sampleProject(files: Files = {}): Promise<Sandbox> {
  const sandbox = await createSandbox({
    plugins: [HUB],
    keepIn: demoFolder(),
    env: { XDG_STATE_HOME: join(demoFolder(), "state") },
  })
  cpSync(join(import.meta.dirname, "../examples/sample-project"), sandbox.directory, {
    recursive: true,
    filter: (path) => !path.endsWith("node_modules"),
  })
  sandbox.write(files)
  return sandbox
}

export function heading(text: string): void {
  console.log(`\n${styleText("bold", text)}`)
}

/** One labelled line of a scene. Further lines of `text` are indented under the first. */
export function say(label: string, text: string): void {
  console.log(`  ${styleText("dim", label.padEnd(16))}${text.trim().replaceAll("\n", `\n${" ".repeat(18)}`)}`)
}

/** Each tool call of a turn, and what the model was sent in return. */
export function showCalls({ calls, requests }: Turn): void {
  for (const [index, { tool, args }] of calls.entries()) {
    say("model calls", `${tool} ${JSON.stringify(args)}`)
    say("model is sent", requests[index + 1]?.last ?? "")
  }
}

export async function commitAll(project: Sandbox): Promise<void> {
  const identity = "git config user.name demo && git config user.email demo@example.com"
  await project.spawn(["sh", "-c", `${identity} && git add -A && git commit -m Start`]).exited
}

export const perks = (project: Sandbox, ...args: string[]): ReturnType<Sandbox["spawn"]>["exited"] =>
  project.spawn([process.execPath, PERKS, ...args]).exited
