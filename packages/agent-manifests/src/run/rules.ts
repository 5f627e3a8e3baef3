import { type Env, messageOf } from "@agent-perks/system"
import { MANAGE_TOOL } from "../declaration.ts"
import { ValueError } from "../fill/shell.ts"
import { fillText } from "../fill/template.ts"
import type { Rule } from "../format/parse.ts"
import { HOOK_NAMES, type Hook } from "../format/schema.ts"
import { append, change } from "./change.ts"
import { ExitError, type ExternalAction } from "./external.ts"
import { type Facts, lookupIn } from "./facts.ts"
import type { MatchInput } from "./match.ts"

/** With this exit code, a command in `tool.execute.before` blocks the call. */
export const BLOCKING_EXIT = 2

/** The side effects of running rules. A dry run replaces them with harmless ones. */
export interface Effects {
  env: Env
  runAction(rule: Rule, action: ExternalAction, facts: Facts): Promise<string>
  failed(rule: Rule, error: unknown): void
  /** Called for each rule that is tried. */
  tried?(rule: Rule, matched: boolean): void
}

/** Each hook's rules, in stages that run one after another. */
export type Stages = Record<Hook, Rule[][]>

/**
 * Rules run in order of manifest name, and then as written. Before a tool call they are grouped across manifests: blocks,
 * transforms, then commands and requests. So a blocked call starts nothing, and a command sees the final arguments.
 */
export function stagesOf(rules: Rule[]): Stages {
  const entries = HOOK_NAMES.map((hook) => {
    const own = rules.filter((rule) => rule.hook === hook)
    const kind = (...types: string[]): Rule[] => own.filter(({ action }) => types.includes(action.type))
    return [hook, hook === "tool.execute.before" ? [kind("block"), kind("transform"), kind("shell", "http")] : [own]]
  })
  return Object.fromEntries(entries)
}

/** A rule applies to `plugin_manage` only if it names that tool. Otherwise a broad rule could block the call that fixes it. */
export const isExempt = (rule: Rule, { tool }: Facts): boolean => tool === MANAGE_TOOL && !rule.tool

function applies(rule: Rule, input: MatchInput): boolean {
  // Most rules are for another tool, and this check skips them without calling a condition.
  if (rule.tool !== undefined && rule.tool !== input.facts.tool) return false
  for (const condition of rule.conditions) if (!condition.holds(input)) return false
  return !isExempt(rule, input.facts)
}

async function runExternal(
  rule: Rule,
  action: ExternalAction,
  facts: Facts,
  effects: Effects,
): Promise<string | undefined> {
  try {
    const output = await effects.runAction(rule, action, facts)
    if (action.append && output.trim()) append(facts, `\n${output.trimEnd()}`)
    return undefined
  } catch (error) {
    const refuses = error instanceof ExitError && error.exitCode === BLOCKING_EXIT
    if (refuses && rule.hook === "tool.execute.before") return error.output || `Blocked by ${rule.manifest}`
    // A value that is too long to pass to the guard must block the call, or any long call would bypass the guard.
    if (error instanceof ValueError && rule.hook === "tool.execute.before")
      return `Blocked, because ${rule.manifest} cannot check this call: ${error.message}`
    effects.failed(rule, error)
    // A linter's findings come with a failing exit code, and are what the model should see.
    if (action.append) append(facts, `\n${rule.manifest}: ${messageOf(error)}`)
    return action.failClosed ? `Blocked, because a check of ${rule.manifest} failed: ${messageOf(error)}` : undefined
  }
}

/** Runs a hook's rules on `facts`, which they change. Resolves to a message if one blocks, and never rejects. */
export async function runRules(stages: Rule[][], facts: Facts, effects: Effects): Promise<string | undefined> {
  const input: MatchInput = { facts }
  const queue = [...stages]
  for (const [index, rules] of queue.entries()) {
    for (const rule of rules) {
      const matched = applies(rule, input)
      effects.tried?.(rule, matched)
      if (!matched) continue
      const { action } = rule
      if (action.type === "block") return fillText(action.message ?? `Blocked by ${rule.manifest}`, lookupIn(facts))
      if (action.type === "shell" || action.type === "http") {
        const refusal = await runExternal(rule, action, facts, effects)
        if (refusal !== undefined) return refusal
        continue
      }
      try {
        change(action, facts, effects.env)
      } catch (error) {
        effects.failed(rule, error)
      }
      if (action.type === "transform" || facts.parts) input.texts = undefined
      // A transform may have produced a call that should be blocked, so the blocks run again after the transforms.
      if (index === 1 && queue.length === stages.length) queue.splice(2, 0, stages[0] as Rule[])
    }
  }
  return undefined
}
