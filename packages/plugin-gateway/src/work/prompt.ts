import { builtinCommand, parseCommand } from "@agent-perks/config"
import type { RunOptions } from "@agent-perks/runs"
import type { Route } from "../config/load.ts"
import type { Delivery } from "../delivery.ts"
import { promptOf } from "../intake/decide.ts"
import { templateVariables } from "../intake/template.ts"
import { opensPullRequests, postsComments } from "./forge.ts"

export const SILENT = /\[silent\]/

/** A command such as `/goal` has the agent end its reply with a marker, which means nothing to whoever reads the post. */
export function withoutDoneMarker(reply: string, route: Route): string {
  const marker = builtinCommand(parseCommand(promptOf(route))?.name)?.doneMarker
  return (marker ? reply.replace(new RegExp(`[*_\`]*${marker}[*_\`]*\\s*$`, "i"), "") : reply).trim()
}

export type Request = Required<Pick<RunOptions, "prompt" | "instructions" | "outside">>

function whereTheReplyGoes(route: Route): string {
  if (opensPullRequests(route))
    return "What you change is pushed for you as a draft pull request, and your last reply is its public description."
  return postsComments(route)
    ? "Your last reply is posted as a comment that others can read."
    : "Your last reply is the result."
}

/** The route's prompt is sent with its variables unfilled. Values are sent separately as data, and never parsed. */
export function requestOf(route: Route, { values }: Delivery): Request {
  const prompt = promptOf(route)
  const names = templateVariables(prompt)
  const found = names.filter((name) => Object.hasOwn(values, name))
  const missing = names.filter((name) => !found.includes(name))
  const instructions = [
    "A webhook started this run, and nobody is watching it.",
    found.length > 0 && "A name in braces in the task stands for the value of that name below.",
    missing.length > 0 && `This event has no {${missing.join("}, {")}}.`,
    route.skills.length > 0 && `First load these skills: ${route.skills.join(", ")}.`,
    whereTheReplyGoes(route),
    "If there is nothing to say, reply with [SILENT] alone.",
  ]
  return {
    prompt,
    instructions: instructions.filter(Boolean).join(" "),
    outside: found.map((name) => ({ label: `the value of {${name}}`, text: values[name] as string })),
  }
}
