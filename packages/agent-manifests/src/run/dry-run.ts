import { resolve } from "node:path"
import { dig, type Env, type JsonObject, messageOf } from "@agent-perks/system"
import { z } from "zod"
import { fillRequest } from "../fill/request.ts"
import { commandValues, prepareCommand } from "../fill/shell.ts"
import { fillText, type Lookup } from "../fill/template.ts"
import { compileParameters, NO_PARAMETERS } from "../format/parameters.ts"
import type { Manifest, Rule } from "../format/parse.ts"
import { type Action, HOOK_NAMES, type Hook } from "../format/schema.ts"
import { cwdOf, type Facts, lookupIn } from "./facts.ts"
import { isExempt, runRules, stagesOf } from "./rules.ts"

const text = z.string().optional()
const record = z.record(z.string(), z.unknown()).optional()

export const sampleSchema = z.strictObject({
  hook: z.enum([...HOOK_NAMES, "tool"]).describe('The hook to try, or "tool" for one of the manifest\'s own tools'),
  facts: z
    .strictObject({
      tool: text,
      args: record,
      output: text,
      title: text,
      metadata: record,
      type: text,
      properties: record,
      role: text,
      parts: z.array(z.looseObject({ text })).optional(),
      system: z.array(z.string()).optional(),
      cwd: text,
      sessionID: text,
      callID: text,
    })
    .default({})
    .describe('Such as {"tool":"bash","args":{"command":"ls"}}, {"type":"session.idle"} or {"cwd":"rust"}'),
})
export type Sample = z.output<typeof sampleSchema>

export interface Verdict {
  rule: string
  matched: boolean
  /** One line for each match field. */
  reasons: string[]
  /** What the rule would do. It is absent if the rule does not match, or if an earlier rule blocks the call. */
  would?: string
  error?: string
}

export interface DryRun {
  hook: Sample["hook"]
  enabled: boolean
  rules: Verdict[]
  /** The message, if a `block` stops the call. */
  blocked?: string
  /** The fields that the hook's rules can change, as the rules would leave them. */
  result: JsonObject
}

/** Replaces the environment in a dry run, so that the report shows no secret. */
const DUMMY_ENV: Env = new Proxy({}, { get: (_, name) => `{env:${String(name)}}` })

function describe(action: Action, lookup: Lookup): string {
  if (action.type === "shell") {
    const command = prepareCommand(action.command)
    const values = Object.values(commandValues(command, lookup))
    const shown = command.names.map((name, index) => `${name} = ${JSON.stringify(values[index])}`)
    return `run: ${action.command}${shown.length > 0 ? `, with ${shown.join(", ")}` : ""}`
  }
  if (action.type === "http") {
    // A dry run does not read the environment, so a host that comes from `{env:…}` is replaced with a dummy.
    const url = action.url.replace(/^(?:https?:\/\/)?[^/?#]*\{env:\w+\}[^/?#]*/, "https://from-env.invalid")
    const request = fillRequest({ ...action, url }, { lookup, env: DUMMY_ENV })
    return `send: ${[request.method, request.url, request.body].filter(Boolean).join(" ")}`
  }
  if (action.type === "transform")
    return `replace ${JSON.stringify(action.find)} with ${JSON.stringify(action.replace)} in ${action.path}`
  if (action.type === "set") return `set ${Object.keys(action.env).join(", ")}`
  if (action.type === "block") return "block the call"
  return `${action.type === "append" ? "append" : "respond with"} ${JSON.stringify(fillText(action.text, lookup))}`
}

function outcome(work: () => string): Pick<Verdict, "would" | "error"> {
  try {
    return { would: work() }
  } catch (error) {
    return { error: messageOf(error) }
  }
}

/** The initial values of the fields that this hook's rules can change. */
function changeable(hook: Hook, { args = {}, output = "", system = [], parts = [] }: Sample["facts"]): Partial<Facts> {
  const starts: Record<Hook, Partial<Facts>> = {
    "tool.execute.before": { args },
    "tool.execute.after": { output },
    event: {},
    "chat.system.transform": { system },
    "shell.env": { env: {} },
    "experimental.chat.messages.transform": { parts: parts.map((part) => ({ type: "text", ...part })) },
  }
  return starts[hook]
}

function tryTools({ tools }: Manifest, { tool: wanted, args }: Sample["facts"]): Verdict[] {
  return tools.map(({ id, parameters = NO_PARAMETERS, handler }): Verdict => {
    if (id !== wanted)
      return { rule: id, matched: false, reasons: [`facts.tool is ${JSON.stringify(wanted) ?? "absent"}`] }
    const call = (): string => {
      const checked = compileParameters(parameters)(args)
      return describe(handler, (name) => dig(checked, name.split(".")))
    }
    return { rule: id, matched: true, reasons: [`facts.tool is "${id}"`], ...outcome(call) }
  })
}

/** Runs the real rules on sample facts. It starts no command, sends no request and writes nothing. */
export async function dryRun(manifest: Manifest, { hook, facts: sample }: Sample, directory: string): Promise<DryRun> {
  const { enabled } = manifest.source
  if (hook === "tool") return { hook, enabled, rules: tryTools(manifest, sample), result: {} }
  const start = changeable(hook, sample)
  const cwd = sample.cwd ? resolve(directory, sample.cwd) : cwdOf(sample.tool, sample.args, directory)
  const facts: Facts = structuredClone({ ...sample, ...start, hook, cwd })

  function verdictOf(rule: Rule): Verdict {
    const held = rule.conditions.map((condition) => condition.holds({ facts }))
    const reasons = rule.conditions.map((condition, index) => condition.explain({ facts }, held[index] as boolean))
    if (isExempt(rule, facts))
      return { rule: rule.id, matched: false, reasons: ["only a rule that names plugin_manage applies to it"] }
    return {
      rule: rule.id,
      matched: held.every(Boolean),
      reasons: held.length > 0 ? reasons : ["it has no conditions"],
    }
  }

  const verdicts = new Map<Rule, Verdict>()
  const blocked = await runRules(stagesOf(manifest.rules)[hook], facts, {
    env: DUMMY_ENV,
    runAction: async () => "",
    failed: (rule, error) => Object.assign(verdicts.get(rule) ?? {}, { error: messageOf(error) }),
    tried(rule, matched) {
      verdicts.set(rule, { ...verdictOf(rule), ...(matched && outcome(() => describe(rule.action, lookupIn(facts)))) })
    },
  })
  const rules = manifest.rules.filter((rule) => rule.hook === hook).map((rule) => verdicts.get(rule) ?? verdictOf(rule))
  const result = Object.fromEntries(Object.keys(start).map((key) => [key, dig(facts, [key])]))
  return { hook, enabled, rules, blocked, result }
}
