import { cpSync } from "node:fs"
import { join } from "node:path"

export const EXAMPLES = join(import.meta.dirname, "../../../../examples")

/** Name to source, as files of TinyAGI's home. */
export const plugins = (sources) =>
  Object.fromEntries(Object.entries(sources).map(([name, source]) => [`~/.tinyagi/plugins/${name}/index.js`, source]))

export const TRANSCRIPT = "~/.tinyagi/plugins/logger/messages.log"

/** The logger, the filter, the formatter and the analytics plugin. */
export function addExamples(sandbox) {
  cpSync(join(EXAMPLES, "message-plugins"), sandbox.path("~/.tinyagi"), { recursive: true })
  sandbox.write({ [TRANSCRIPT]: "" })
}

/** Writes down every event, and each transform's context. */
export const RECORDER = `
const note = (value) => require("fs").appendFileSync(__dirname + "/notes.jsonl", JSON.stringify(value) + "\\n")
exports.activate = (ctx) => ctx.on("*", note)
exports.hooks = {
  transformIncoming(text, context) { note({ type: "incoming", text, ...context }); return text },
  transformOutgoing(text, context) { note({ type: "outgoing", text, ...context }); return text },
}`

export const NOTES = "~/.tinyagi/plugins/recorder/notes.jsonl"

export const recorded = (sandbox) =>
  sandbox
    .read(NOTES)
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))
