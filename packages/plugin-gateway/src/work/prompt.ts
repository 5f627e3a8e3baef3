import type { RunOptions } from "@agent-perks/runs"
import type { Route } from "../config/load.ts"
import { promptOf } from "../intake/decide.ts"
import { namesIn } from "../intake/template.ts"
import type { Job } from "../job.ts"

export const SILENT = /\[silent\]/

export type Request = Required<Pick<RunOptions, "prompt" | "instructions" | "outside">>

/** The route's prompt word for word, names and all. Each value goes beside it as data, so none is ever parsed. */
export function requestOf(route: Route, { values }: Job): Request {
  const prompt = promptOf(route)
  const names = namesIn(prompt)
  const found = names.filter((name) => Object.hasOwn(values, name))
  const missing = names.filter((name) => !found.includes(name))
  const instructions = [
    "A webhook started this run, and nobody is watching it.",
    found.length > 0 && "A name in braces in the task stands for the value of that name below.",
    missing.length > 0 && `This event has no {${missing.join("}, {")}}.`,
    route.skills.length > 0 && `First load these skills: ${route.skills.join(", ")}.`,
    String(route.deliver).endsWith("_comment")
      ? "Your last reply is posted as a comment that others can read."
      : "Your last reply is the result.",
    "If there is nothing to say, reply with [SILENT] alone.",
  ]
  return {
    prompt,
    instructions: instructions.filter(Boolean).join(" "),
    outside: found.map((name) => ({ label: `the value of {${name}}`, text: values[name] as string })),
  }
}
