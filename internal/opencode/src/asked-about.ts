// OpenCode's prompt for a command line lists all of its commands, also those that the rules allow.

import { findAgent } from "./agents.ts"
import { formsOf } from "./narrow-rules.ts"
import { allows, matchesWildcard, type PermissionRule, rulesFor } from "./permissions.ts"
import { TOOLS } from "./tools.ts"
import type { Api } from "./types.ts"

interface Prompt {
  sessionID: string
  agent: string
  permission: string
  patterns: string[]
}

/** The patterns of a permission prompt that need approval. Where that is in doubt, a pattern counts as needing it. */
export async function askedAbout(api: Pick<Api, "agents" | "session">, prompt: Prompt): Promise<string[]> {
  const { permission, patterns } = prompt
  if (permission !== TOOLS.shell || patterns.length < 2) return patterns
  const spelt = (rules: PermissionRule[]): PermissionRule[] =>
    rulesFor(rules, permission).flatMap((rule) => formsOf(rule.pattern).map((pattern) => ({ ...rule, pattern })))
  const agent = await findAgent(api, prompt.agent)
  const others = [...(agent.pluginRules ?? [])]
  for (let id: string | undefined = prompt.sessionID; id; ) {
    const session = await api.session(id)
    others.push(...(session.permission ?? []))
    id = session.parentID
  }
  const own = spelt(agent.permission)
  const stricter = spelt(others).filter(({ action }) => action !== "allow")
  const asked = patterns.filter(
    (command) => !allows(own, command) || stricter.some(({ pattern }) => matchesWildcard(command, pattern)),
  )
  // If no rule explains the prompt, then a plugin has raised it.
  return asked.length > 0 ? asked : patterns
}
