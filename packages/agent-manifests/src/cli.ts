import { existsSync } from "node:fs"
import { basename, dirname, resolve } from "node:path"
import { loadConfig, parseDocument, readText } from "@agent-perks/config"
import { plain } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { type Manifests, openManifests, type Summary } from "./api.ts"
import { declaration } from "./declaration.ts"
import { describeDryRun, describeManifests } from "./describe.ts"
import { FILE, parseManifest } from "./format/parse.ts"
import { HOOK_NAMES } from "./format/schema.ts"
import { summarise } from "./store/summary.ts"

interface Flags {
  json?: boolean
}

const open = async (): Promise<Manifests> => openManifests(await loadConfig({ directory: process.cwd() }))

/** Validates a manifest in any file. Only a file called `plugin.json` must have the same `name` as its folder. */
function summariseFile(path: string): Summary {
  const text = readText(path)
  if (text === undefined) throw new Error(`${path} does not exist`)
  const own = basename(path) === FILE ? undefined : parseManifest(text, dirname(path)).data?.name
  const folder = typeof own === "string" ? resolve(dirname(path), "..", basename(own)) : dirname(path)
  const parsed = parseManifest(text, folder)
  const entry = {
    ...parsed,
    name: basename(folder),
    folder: dirname(path),
    rules: parsed.manifest?.rules ?? [],
    tools: [],
  }
  return summarise(entry, { tools: new Map() })
}

async function validate(names: string[], { json }: Flags): Promise<void> {
  const manifests = await open()
  function find(name: string): Summary {
    if (!/[./\\]/.test(name)) return manifests.read(name)
    return summariseFile(existsSync(resolve(name, FILE)) ? resolve(name, FILE) : resolve(name))
  }
  const summaries = names.length > 0 ? names.map(find) : manifests.list()
  print(summaries, json, (all) => plain(describeManifests(all)))
  if (summaries.some(({ status }) => status === "invalid")) process.exitCode = 1
}

async function list({ json }: Flags): Promise<void> {
  const config = await loadConfig({ directory: process.cwd() })
  const note = config.builtin(declaration.perk).on
    ? ""
    : "\nThe plugins perk is not switched on. Run: perks enable plugins"
  print(openManifests(config).list(), json, (all) => plain(describeManifests(all)) + note)
}

async function test(name: string, hook: string, facts: string, { json }: Flags): Promise<void> {
  const result = await (await open()).test(name, { hook, facts: parseDocument("facts", facts).data })
  print(result, json, (dryRun) => plain(describeDryRun(dryRun)))
}

export function command(): Command {
  const manifest = new Command()
  const add = (name: string, description: string): Command =>
    manifest.command(name).description(description).option("--json", "print JSON")
  add("list", "show each manifest, and what is wrong with the invalid ones").action(list)
  add("validate", "check manifests, and exit 1 if one is invalid")
    .argument("[name...]", "names, or paths of files or folders; default: all")
    .action(validate)
  add("test", "say which rules match sample facts, and what they would do; runs nothing")
    .argument("<name>", "the manifest")
    .argument("<hook>", `${HOOK_NAMES.join(", ")}, or tool`)
    .argument("[facts]", 'JSON, such as {"tool":"bash","args":{"command":"ls"}}', "{}")
    .action(test)
  return manifest
}
