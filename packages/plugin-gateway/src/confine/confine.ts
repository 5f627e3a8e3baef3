import { relative, resolve } from "node:path"
import { hostContext } from "@agent-perks/builtin"
import type { Plugin } from "@agent-perks/core"
import {
  editTargets,
  findAgent,
  instructionFilesIn,
  offers,
  type PermissionRule,
  type ReadResult,
  TOOLS,
  withoutFileMentions,
} from "@agent-perks/opencode"
import { realTarget } from "@agent-perks/system"
import { ProjectFiles } from "./files.ts"
import { fileGuard } from "./guard.ts"
import { CONFINEMENT_VARIABLE, type Confinement, childRules, SANDBOX, sessionRules } from "./rules.ts"
import { searchTools } from "./search.ts"

interface ConfinedSession {
  agent: string
  rules: PermissionRule[]
  /** The limits that a child session was created with. */
  own: PermissionRule[]
}

/**
 * Runs in a delivery's private OpenCode, and holds each of its sessions to what the route allows. The worker opens the
 * session with every tool denied, so if this plugin does not load, the agent has none.
 */
export const Confine: Plugin = async (input) => {
  const { opencode, registry, directory, run } = hostContext(input, process.env)
  const {
    rules: route,
    hidden,
    toForge,
    needsSandbox,
    unset,
  }: Confinement = JSON.parse(process.env[CONFINEMENT_VARIABLE] ?? "")
  // A clone has its own copies of the checkout's secrets.
  const { checkout } = run
  const copies = checkout ? hidden.map((path) => resolve(directory, relative(checkout.directory, path))) : []
  const files = new ProjectFiles(directory, [...hidden, ...copies])
  const guard = fileGuard(files, input.worktree, route)
  const sessions = new Map<string, ConfinedSession>()
  const rulesOf = (sessionID: string): PermissionRule[] => sessions.get(sessionID)?.rules ?? []
  const rulesAs = async (agent: string): Promise<PermissionRule[]> =>
    sessionRules((await findAgent(opencode, agent)).permission, route)

  async function confine(sessionID: string, agent: string): Promise<void> {
    const before = sessions.get(sessionID)
    if (before?.agent === agent) return
    const { parentID, permission = [] } = await opencode.session(sessionID)
    const own = before?.own ?? (parentID ? childRules(permission, route) : [])
    const rules = [...(await rulesAs(agent)), ...own]
    await opencode.addRules(sessionID, rules)
    sessions.set(sessionID, { agent, rules, own })
  }

  registry.readFilter = async (sessionID, agent) => {
    const rules = await rulesAs(agent)
    return (file) => guard.maySee(file, rules) && guard.maySee(file, rulesOf(sessionID))
  }

  return {
    tool: searchTools(files.root, (sessionID) => guard.readable(rulesOf(sessionID))),
    "chat.message": ({ sessionID }, { message }) => confine(sessionID, message.agent),
    async "chat.params"() {
      if (needsSandbox && !registry.builtins.has(SANDBOX.perk))
        throw new Error(`The sandbox is not running, and ${needsSandbox} needs it.`)
      if (toForge && !registry.redactor)
        throw new Error("This route's reply leaves the machine, which needs VibeGuard, and VibeGuard is not running.")
    },
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      const rules = rulesOf(sessionID)
      // Each tool is checked by its own name, because OpenCode 1.19.5 allows MCP resources wherever it allows reading.
      if (tool !== TOOLS.invalid && !offers(rules, tool))
        throw new Error(`This route's permission does not allow ${tool}.`)
      if (tool === TOOLS.read) await guard.checkRead(String(args.filePath), rules)
      if (tool === TOOLS.subagent) args.prompt = withoutFileMentions(String(args.prompt))
      await guard.checkEdit(editTargets(tool, args, files.root))
    },
    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (tool === TOOLS.read) await guard.trim(String(args.filePath), result as ReadResult, rulesOf(sessionID))
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const message of messages.filter(({ info }) => info.role === "user")) {
        if (message.parts.flatMap(instructionFilesIn).length === 0) continue
        const visible = new Set(await guard.readable(rulesOf(message.info.sessionID)))
        message.parts = message.parts.filter((part) =>
          instructionFilesIn(part).every((file) => visible.has(realTarget(file))),
        )
      }
    },
    async "shell.env"(_, { env }) {
      for (const name of unset) env[name] = ""
    },
  }
}
