import { createRequire } from "node:module"
import { resolve } from "node:path"
import { isWithin, messageOf } from "@agent-perks/system"
import type { RE2JS } from "re2js"
import { textsIn } from "../fill/template.ts"
import type { Match } from "../format/schema.ts"
import { argumentAt, type Facts, subjectOf } from "./facts.ts"

const require = createRequire(import.meta.url)

/** The facts, with a cache of the texts that `argsContains` searches, which all rules share. */
export interface MatchInput {
  facts: Facts
  texts?: string[]
}

export interface Condition {
  holds(input: MatchInput): boolean
  /** Describes what was expected and what was found. It is separate from `holds` because only a dry run needs it. */
  explain(input: MatchInput, held: boolean): string
}

const quoted = (value: unknown): string => (value === undefined ? "absent" : JSON.stringify(value).slice(0, 200))

/** RE2 takes linear time, so no pattern can hang the host, or give up and let a call through. */
export function compilePattern(pattern: string): RE2JS {
  try {
    // re2js is loaded here, so that a manifest without a regex does not pay for it.
    return (require("re2js").RE2JS as typeof RE2JS).compile(pattern)
  } catch (error) {
    throw new Error(`${messageOf(error)}. Patterns are RE2, which has no lookaround and no backreferences`)
  }
}

function equals(field: "tool" | "type" | "role", wanted: string): Condition {
  return {
    holds: ({ facts }) => facts[field] === wanted,
    explain: ({ facts }, held) => `${field} is ${quoted(facts[field])}${held ? "" : `, not ${quoted(wanted)}`}`,
  }
}

function within(folder: string): Condition {
  return {
    holds: ({ facts }) => isWithin(facts.cwd, folder),
    explain: ({ facts }, held) => `cwd ${quoted(facts.cwd)} is ${held ? "" : "not "}in ${quoted(folder)}`,
  }
}

function contains(wanted: string): Condition {
  return {
    holds(input) {
      input.texts ??= textsIn(subjectOf(input.facts))
      return input.texts.some((text) => text.includes(wanted))
    },
    explain: (_, held) => `${held ? "an" : "no"} argument contains ${quoted(wanted)}`,
  }
}

function matches(name: string, source: string): Condition {
  const [path, pattern] = [name.split("."), compilePattern(source)]
  return {
    holds: ({ facts }) => textsIn(argumentAt(facts, path)).some((text) => pattern.test(text)),
    explain: ({ facts }, held) =>
      `${name} is ${quoted(argumentAt(facts, path))}, which ${held ? "matches" : "does not match"} /${source}/`,
  }
}

/** A match as conditions that must all hold, cheapest first. */
export function conditionsOf(match: Match, project: string): Condition[] {
  const { cwdPrefix, argsContains, regex = {} } = match
  return [
    ...(["tool", "type", "role"] as const).flatMap((field) => (match[field] ? equals(field, match[field]) : [])),
    ...(cwdPrefix ? [within(resolve(project, cwdPrefix))] : []),
    ...(argsContains ? [contains(argsContains)] : []),
    ...Object.entries(regex).map(([name, source]) => matches(name, source)),
  ]
}
