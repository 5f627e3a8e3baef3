import { board, callHost, findAgent, type PermissionRule } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import { withoutClosedFiles } from "./diff.ts"
import { ProjectFiles } from "./files.ts"
import { fileGuard, type ReadResult } from "./guard.ts"
import { CONFINEMENT_VARIABLE, type Confinement, childRules, offers, sessionRules } from "./rules.ts"
import { searchTools } from "./search.ts"

interface Confined {
  agent: string
  isChild: boolean
  rules: PermissionRule[]
  /** The limits that a child session came with. */
  own: PermissionRule[]
}

/**
 * Runs in a delivery's private OpenCode, and holds each of its sessions to what the route allows. The worker opens the
 * session with every tool denied, so if this plugin does not load, the agent has none.
 */
export const Confine: Plugin = async ({ client, directory, worktree }) => {
  const { rules: route, hidden, mustMask, unset }: Confinement = JSON.parse(process.env[CONFINEMENT_VARIABLE] ?? "")
  const files = new ProjectFiles(directory, hidden)
  const guard = fileGuard(files, worktree, route)
  const sessions = new Map<string, Confined>()
  const rulesOf = (sessionID: string): PermissionRule[] => sessions.get(sessionID)?.rules ?? []
  const get = (path: string): Promise<unknown> => callHost(client, "get", path)

  async function confine(sessionID: string, agent: string): Promise<Confined> {
    const before = sessions.get(sessionID)
    if (before?.agent === agent) return before
    const path = `/session/${sessionID}`
    const { parentID, permission = [] } = (await get(path)) as { parentID?: string; permission?: PermissionRule[] }
    const own = before?.own ?? (parentID ? childRules(permission, route) : [])
    const rules = [...sessionRules((await findAgent(get, agent)).permission, route), ...own]
    await callHost(client, "patch", path, { permission: rules })
    const confined = { agent, rules, own, isChild: Boolean(parentID) }
    sessions.set(sessionID, confined)
    return confined
  }

  return {
    tool: searchTools(files.root, (sessionID) => guard.readable(rulesOf(sessionID))),
    async "chat.message"({ sessionID }, { message, parts }) {
      const { rules, isChild } = await confine(sessionID, message.agent)
      // A loop hands its reviewer the diff of all tracked files.
      for (const part of isChild ? parts : [])
        if (part.type === "text" && part.text.includes("\n<diff>\n"))
          part.text = withoutClosedFiles(part.text, (path) => guard.isOpen(path, rules))
    },
    async "chat.params"() {
      if (mustMask && !board(directory).redactor)
        throw new Error("This route's reply leaves the machine, which needs VibeGuard, and VibeGuard is not running.")
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      const rules = rulesOf(sessionID)
      // By its own name, since OpenCode counts MCP resources as reading.
      if (tool !== "invalid" && !offers(rules, tool)) throw new Error(`This route's permission does not allow ${tool}.`)
      if (tool === "read") await guard.checkRead(String(args.filePath), rules)
      if (tool === "edit" || tool === "write" || tool === "apply_patch") await guard.checkEdit(args)
      // OpenCode attaches each @file in a subagent's prompt, and asks no permission.
      if (tool === "task") args.prompt = String(args.prompt).replace(/(?<![\w`])@/g, "\uFF20")
    },
    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (tool === "read") await guard.trim(String(args.filePath), result as ReadResult, rulesOf(sessionID))
    },
    async "shell.env"(_, { env }) {
      for (const name of unset) env[name] = ""
    },
  }
}
