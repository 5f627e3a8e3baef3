import { type Env, messageOf } from "@agent-perks/system"
import { ValueError } from "../fill/shell.ts"
import { fillText } from "../fill/template.ts"
import type { Rule } from "../format/parse.ts"
import { HOOK_NAMES, type Hook } from "../format/schema.ts"
import { append, change } from "./change.ts"
import { type Facts, lookupIn } from "./facts.ts"
import type { Probe } from "./match.ts"
import { ExitError, type Outside } from "./outside.ts"

/** With this exit code, a command in `tool.execute.before` blocks the call. */
export const BLOCKING_EXIT = 2

/** Where running rules meet the world. A dry run has its own. */
export interface Effects {
  env: Env
  reach(rule: Rule, action: Outside, facts: Facts): Promise<string>
  failed(rule: Rule, error: unknown): void
  /** Hears of each rule as it is tried. */
  tried?(rule: Rule, matched: boolean): void
}

/** Each hook's rules, in stages that run one after another. */
export type Stages = Record<Hook, Rule[][]>

/**
 * Rules run by manifest name and then as written. Before a tool call they run by kind, across manifests: blocks,
 * transforms, then commands and requests. So a blocked call sets nothing off, and a command judges the final arguments.
 */
export function stagesOf(rules: Rule[]): Stages {
  const entries = HOOK_NAMES.map((hook) => {
    const own = rules.filter((rule) => rule.hook === hook)
    const kind = (...types: string[]): Rule[] => own.filter(({ action }) => types.includes(action.type))
    return [hook, hook === "tool.execute.before" ? [kind("block"), kind("transform"), kind("shell", "http")] : [own]]
  })
  return Object.fromEntries(entries)
}

/** A rule has to name `plugin_manage` to apply to it. Otherwise one broad rule would lock out its own repair. */
export const isExempt = (rule: Rule, { tool }: Facts): boolean => tool === "plugin_manage" && !rule.tool

function applies(rule: Rule, probe: Probe): boolean {
  // Most rules are about another tool, and this saves them a call.
  if (rule.tool !== undefined && rule.tool !== probe.facts.tool) return false
  for (const condition of rule.conditions) if (!condition.holds(probe)) return false
  return !isExempt(rule, probe.facts)
}

async function consult(rule: Rule, action: Outside, facts: Facts, effects: Effects): Promise<string | undefined> {
  try {
    const output = await effects.reach(rule, action, facts)
    if (action.append && output.trim()) append(facts, `\n${output.trimEnd()}`)
    return undefined
  } catch (error) {
    const refuses = error instanceof ExitError && error.exitCode === BLOCKING_EXIT
    if (refuses && rule.hook === "tool.execute.before") return error.said || `Blocked by ${rule.manifest}`
    // Otherwise a call could get past a guard just by being long.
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
  const probe: Probe = { facts }
  const queue = [...stages]
  for (const [index, rules] of queue.entries()) {
    for (const rule of rules) {
      const matched = applies(rule, probe)
      effects.tried?.(rule, matched)
      if (!matched) continue
      const { action } = rule
      if (action.type === "block") return fillText(action.message ?? `Blocked by ${rule.manifest}`, lookupIn(facts))
      if (action.type === "shell" || action.type === "http") {
        const refusal = await consult(rule, action, facts, effects)
        if (refusal !== undefined) return refusal
        continue
      }
      try {
        change(action, facts, effects.env)
      } catch (error) {
        effects.failed(rule, error)
      }
      if (action.type === "transform" || facts.parts) probe.texts = undefined
      // A transform may have made a call that is blocked, so the blocks are tried again after the transforms.
      if (index === 1 && queue.length === stages.length) queue.splice(2, 0, stages[0] as Rule[])
    }
  }
  return undefined
}
