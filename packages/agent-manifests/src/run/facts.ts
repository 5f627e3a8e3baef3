import { resolve } from "node:path"
import { TOOLS } from "@agent-perks/opencode"
import { dig } from "@agent-perks/system"
import type { Lookup } from "../fill/template.ts"
import type { Hook } from "../format/schema.ts"

/** The data of one hook call. Rules match on it, commands get it on stdin, and actions change it. */
export interface Facts {
  hook: Hook
  cwd: string
  sessionID?: string
  callID?: string
  tool?: string
  args?: unknown
  title?: string
  output?: string
  metadata?: unknown
  type?: string
  properties?: unknown
  role?: string
  parts?: { type?: string; text?: string; ignored?: boolean; state?: unknown }[]
  system?: string[]
  env?: Record<string, string>
}

/** What `argsContains` searches: a call's arguments, an event's properties or a message's content. */
export function subjectOf({ args, properties, parts }: Facts): unknown {
  return args ?? properties ?? parts?.map(({ text, state }) => text ?? state)
}

/** The value at a dotted path among the arguments or properties, or else among the facts themselves. */
export function argumentAt(facts: Facts, path: readonly string[]): unknown {
  return dig(facts.args ?? facts.properties, path) ?? dig(facts, path)
}

/** In a placeholder, a fact wins over an argument of the same name, so that the model cannot forge `{{tool}}`. */
export function lookupIn(facts: Facts): Lookup {
  return (name) => dig(facts, name.split(".")) ?? argumentAt(facts, name.split("."))
}

/** The folder that a tool call works in. Only `bash` has a `workdir`, so that argument is ignored for other tools. */
export function cwdOf(tool: string | undefined, args: unknown, directory: string): string {
  const workdir = tool === TOOLS.shell && dig(args, ["workdir"])
  return typeof workdir === "string" ? resolve(directory, workdir) : directory
}
