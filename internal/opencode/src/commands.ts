// The part of our slash commands that is the same on each line of OpenCode.

import { secondName } from "@agent-perks/config/task"
import type { Config, Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import type { Part, TextPart, UserMessage } from "@opencode-ai/sdk"
import { type AgentSelection, selectionOf } from "./agents.ts"
import { watchClashes } from "./clashes.ts"
import { commandOf, commandPart, isNote, newID, writtenBy } from "./parts.ts"
import type { Api, OpenCode, SlashCommand } from "./types.ts"

/**
 * The template of every command of ours. It asks for an argument that never comes, so OpenCode leaves the arguments out,
 * and does not run the !`shell` in them.
 */
export const INERT_TEMPLATE = "$999999"

/** Makes the parts that OpenCode has prepared for a command run one of ours. Attached files stay. */
export function tagCommand(parts: Part[], name: string, args: string): void {
  parts.splice(0, parts.length, commandPart(name, args) as Part, ...parts.filter(({ type }) => type === "file"))
}

interface CommandHost {
  /** Shows the answer, and throws whatever keeps the message from reaching the model. */
  answer(message: UserMessage, text: string, failed: boolean): Promise<never>
  switchAgent(message: UserMessage, selection: AgentSelection): Promise<void>
  /**
   * Why a command that comes as plain text is refused, if it is. The model would otherwise work on a `/goal` with no check
   * and no limit, and the screen would look the same.
   */
  whyNotRun(): string | undefined
  notifyUser: OpenCode["notifyUser"]
  skills: Api["skills"]
  /** Whether OpenCode lists someone else's command under this name, where the config does not show that. */
  isTaken?(name: string): Promise<boolean>
}

/** Whether a run in another OpenCode is working in a session. A note there would cost that run a model request. */
export async function isBusyElsewhere(sessionID: string): Promise<boolean> {
  if (process.env.PERKS_UNATTENDED) return false
  const { hasLedger, openLedger, runInSession } = await import("@agent-perks/ledger")
  return hasLedger(process.env) && runInSession(openLedger(process.env), sessionID) !== undefined
}

export function slashCommandHooks(commands: Record<string, SlashCommand>, host: CommandHost): Hooks {
  const known = new Map(Object.entries(commands))
  const clashes = watchClashes((message, options) => host.notifyUser("warn", message, options))
  const bySecondName = (typed: string): boolean => [...known.keys()].some((name) => secondName(name) === typed)
  // The hooks of later plugins change this same object.
  let settings: Config | undefined
  let hasLooked = false

  /** Whether the command of this name is one of `commands`. If the name has been taken, the user is told. */
  async function isOurs(typed: string): Promise<boolean> {
    if (!known.has(typed)) return bySecondName(typed)
    const template = settings?.command?.[typed]?.template ?? INERT_TEMPLATE
    if (template === INERT_TEMPLATE && !(await host.isTaken?.(typed))) return true
    clashes.report(typed)
    return false
  }

  async function reportClashes(): Promise<void> {
    for (const name of known.keys()) await isOurs(name)
    // A warning is no reason to hold up or lose the user's message.
    void host
      .skills()
      .then((skills) => {
        for (const { name } of skills) if (known.has(name)) clashes.reportSkill(name)
      })
      .catch(() => {})
  }

  async function refuseIfTyped(message: UserMessage, parts: Part[]): Promise<void> {
    const typed = parts.find((part): part is TextPart => part.type === "text" && !part.synthetic)
    const name = /^\/([\w:-]+)(?:\s|$)/.exec(typed?.text ?? "")?.[1]
    const why = name && (await isOurs(name)) && host.whyNotRun()
    if (why) await host.answer(message, `/${name} was not run: ${why}`, true)
  }

  return {
    async config(config) {
      settings = config
      config.command ??= {}
      for (const [name, { description }] of known) {
        const ours = { template: INERT_TEMPLATE, subtask: false }
        config.command[secondName(name)] = { ...ours, description: `Perks' /${name}, even if that name is taken` }
        const listed = config.command[name]
        if (listed && listed.template !== INERT_TEMPLATE) clashes.report(name, { atStart: true })
        else config.command[name] = { ...ours, description }
      }
    },
    // This hook is not told the agent or the model, so it only tags the message for the next one.
    async "command.execute.before"({ command, sessionID, arguments: args }, { parts }) {
      if (!(await isOurs(command))) return
      tagCommand(parts, command, args)
      if (known.has(command)) clashes.sent(sessionID, command, args)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      if (isNote(parts) || clashes.yieldIfRewritten(sessionID, parts)) return
      // By the first message, every plugin has added its commands.
      if (!hasLooked) await reportClashes()
      hasLooked = true
      const { name, args = "" } = commandOf(parts) ?? {}
      if (!name) return refuseIfTyped(message, parts)
      const result = await known
        .get(name)
        ?.run({ sessionID, args: args.trim(), selection: selectionOf(message) })
        .catch((error) => host.answer(message, `/${name}: ${messageOf(error)}`, true))
      if (result === undefined) return
      if (typeof result === "string") return host.answer(message, result, false)
      const ids = { id: newID("prt"), sessionID, messageID: message.id }
      parts.push({ ...ids, type: "text", text: result.prompt, synthetic: true, metadata: writtenBy("perks") })
      if (result.selection) await host.switchAgent(message, result.selection)
    },
  }
}
