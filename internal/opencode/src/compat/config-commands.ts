// Runs the commands that `config` hooks add, as OpenCode 1 runs them.

import { statSync } from "node:fs"
import { pathToFileURL } from "node:url"
import { resolvePath } from "@agent-perks/config"
import type { Config } from "@agent-perks/core"
import { runProcess } from "@agent-perks/system"
import type { Part } from "@opencode-ai/sdk"
import { INERT_TEMPLATE } from "../commands.ts"
import { answerTo, createApi, currentSelection, select } from "../v2/api.ts"
import type { Bridge } from "../v2/bridge.ts"
import { recentHistory } from "../v2/history.ts"
import type { HostCommand, HostFile } from "../v2/host.ts"
import { packParts } from "../v2/parts.ts"
import { sharedIn } from "../v2/shared.ts"

type Command = NonNullable<Config["command"]>[string]

const SHELL_TIMEOUT_MS = 120_000
const FILLED_IN = /!`([^`]+)`|\$(ARGUMENTS|\d+)/g

export function modelNamed(name: string | undefined): { providerID: string; modelID: string } | undefined {
  const [providerID, modelID] = name?.split(/\/(.*)/) ?? []
  return providerID && modelID ? { providerID, modelID } : undefined
}

/** A shell gets the arguments as its own `$1` and `$ARGUMENTS`, so that they never become code. */
async function fillTemplate(template: string, args: string, cwd: string): Promise<string> {
  const places = [...template.matchAll(FILLED_IN)]
  const words = (args.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/s, "$2"))
  const highest = Math.max(0, ...[...template.matchAll(/\$(\d+)/g)].map(([, number]) => Number(number)))
  // The highest number takes all the words that are left.
  if (highest > 0) words.splice(highest - 1, words.length, words.slice(highest - 1).join(" "))
  const values = await Promise.all(
    places.map(async ([, script, name]) => {
      if (!script) return name === "ARGUMENTS" ? args : (words[Number(name) - 1] ?? "")
      const options = { cwd, env: { ...process.env, ARGUMENTS: args }, timeoutMs: SHELL_TIMEOUT_MS }
      const shell = sharedIn(cwd).confinement?.wrapper("bash") ?? "bash"
      return (await runProcess([shell, "-c", script, "bash", ...words], options)).stdout
    }),
  )
  const filled = template.replace(FILLED_IN, () => values.shift() ?? "")
  return (/\$(ARGUMENTS|\d)/.test(template) ? filled : `${filled}\n\n${args}`).trim()
}

/** The files that a template names with `@`. */
function mentionedFiles(template: string, directory: string): HostFile[] {
  return [...template.matchAll(/(?<![\w`])@(\.?[^\s`,.]*(?:\.[^\s`,.]+)*)/g)].flatMap(([, name = ""]) => {
    const path = resolvePath(name, directory, process.env)
    try {
      return statSync(path).isFile() ? { uri: pathToFileURL(path).href, name } : []
    } catch {
      return []
    }
  })
}

async function isSubtask({ ctx }: Bridge, { agent, subtask }: Command): Promise<boolean> {
  if (subtask !== undefined || !agent) return subtask === true
  return (await ctx.agent.list()).data.some(({ id, mode }) => id === agent && mode === "subagent")
}

/** Has a child session do the work, and returns the parts that tell the parent of it. */
async function delegate(bridge: Bridge, sessionID: string, command: Command, parts: object[]): Promise<object[]> {
  const api = createApi(bridge)
  const [parent, selection] = await Promise.all([api.session(sessionID), currentSelection(bridge, sessionID)])
  const agent = command.agent ?? selection.agent
  const own = (await api.agents()).find(({ name }) => name === agent)?.model
  const child = await api.createSession({
    title: command.description,
    parentID: sessionID,
    permission: parent.permission,
  })
  const model = modelNamed(command.model) ?? own ?? selection.model
  const { error } = await api.prompt(child.id, { parts, agent, model })
  if (error) throw new Error(`The subtask failed: ${(error as { data?: { message?: string } }).data?.message}`)
  const reply =
    (await recentHistory(bridge, child.id)).at(-1)?.parts.findLast((part) => part.type === "text")?.text ?? ""
  const text = `<task_result>\n${reply}\n</task_result>\nSummarize the task's result above and continue with your task.`
  return [{ type: "text", text, synthetic: true }]
}

export function hostCommand(bridge: Bridge, name: string, command: Command): HostCommand {
  const { description, template, agent, model } = command
  return {
    name,
    // OpenCode could not list any command if one had a description that is not text.
    description: typeof description === "string" ? description : undefined,
    async execute({ sessionID, prompt: { text: args, files: attached = [] } }) {
      const text = template === INERT_TEMPLATE ? "" : await fillTemplate(template, args, bridge.directory)
      const input = { command: name, sessionID, arguments: args }
      // Only the arguments are the user's own words. A guard that is listed by itself sees no hook of this command.
      const given = { type: "text", text, ...(text && { metadata: { perksTyped: args } }) } as Part
      const output = await bridge.trigger("command.execute.before", input, { parts: [given] })
      let parts: object[] = output.parts
      let files = [...attached, ...mentionedFiles(template, bridge.directory)]
      if (await isSubtask(bridge, command)) {
        const fileParts = files.map(({ uri, name }) => ({ type: "file", url: uri, filename: name }))
        const typed = { type: "text", text: `/${name} ${args}`.trim() }
        parts = [typed, ...(await delegate(bridge, sessionID, command, [...parts, ...fileParts]))]
        files = []
      } else await select(bridge, sessionID, { agent, model: modelNamed(model) })
      const send = (): Promise<unknown> => bridge.ctx.session.prompt({ sessionID, ...packParts(parts), files })
      const answer = await answerTo(bridge, sessionID, send)
      if (answer?.failed) throw new Error(answer.text)
    },
  }
}
