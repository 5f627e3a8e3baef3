import { askConsent, type BuiltinContext } from "@agent-perks/builtin"
import { parseDocument } from "@agent-perks/config"
import { type ToolContext, type ToolDefinition, tool } from "@agent-perks/core"
import { dig } from "@agent-perks/system"
import { type Change, type Draft, draftSchema, filesSchema, type Manifests } from "../api.ts"
import { describeDryRun, describeManifest, describeManifests } from "../describe.ts"
import { ManifestError } from "../errors.ts"
import { HOOK_NAMES, HOOKS } from "../format/schema.ts"
import { sampleSchema } from "../run/dry-run.ts"
import type { Catalog } from "../store/catalog.ts"

const READING = ["help", "list", "search", "read", "validate", "test", "invalidate"] as const
const WRITING = ["create", "update", "delete", "enable", "disable"] as const

const DESCRIPTION = `Your own tools and guards. manifest: {name,tools?:{<id>:{description,parameters:<JSON Schema>,handler:{type:"shell",command:"cd \\"$PERKS_PROJECT\\"; x {{arg}}"}}},hooks?:{"tool.execute.before":[{match:{tool:"bash",argsContains},action:{type:"block",message}}]}}. For anything else, call help first.`

const HELP = `Manifests are in .tfcode/plugin/<name>/, which editing tools cannot change. update replaces the whole manifest. validate and test take a stored name or a draft manifest, and change nothing. The user is asked before anything that adds shell, http or set, rewrites tool arguments or weakens a block.
Manifest: {name, description?, enabled?, tools?: {<id>: {description, parameters: <JSON Schema, type object>, handler}}, hooks?: {<hook>: [{match?, action}]}}
handler: {type:"shell", command, env?, timeoutMs?} | {type:"http", url, method?, headers?, body?} | {type:"response", text}. {{arg}} is filled in as data, and {env:NAME} in env, url, headers and body. Commands run in the manifest's folder, with the project in $PERKS_PROJECT and the arguments or facts as JSON on stdin.
action: a handler | {type:"block", message} | {type:"transform", path, find, replace} | {type:"append", text} | {type:"set", env}. Before a tool call, a command that exits 2 blocks it.
match, all of: tool, type (event), role, argsContains, cwdPrefix, regex: {<argument>: <RE2 pattern>}
Hooks and their actions: ${HOOK_NAMES.map((hook) => `${hook} (${HOOKS[hook].actions.join(", ")})`).join("; ")}
More arguments: files, for create and update, is {"scripts/x.sh": "#!/bin/sh…"}, where null deletes a file. query is for search. test takes a hook (or "tool") and facts, such as {"tool":"bash","args":{"command":"ls"}}, {"type":"session.idle"} or {"cwd":"rust"}.`

function nameIn(draft: Draft | undefined): string | undefined {
  const name = dig(typeof draft === "string" ? parseDocument("manifest", draft).data : draft, ["name"])
  return typeof name === "string" ? name : undefined
}

export function manageTool(manifests: Manifests, catalog: Catalog, host: BuiltinContext): ToolDefinition {
  async function applyChange(verb: string, name: string, change: Change, context: ToolContext): Promise<string> {
    if (change.risks.length > 0) await askConsent(host, context, `${verb} the manifest ${name}`, change.risks)
    const before = catalog.current().tools
    await change.apply()
    if (verb === "delete") return `Deleted ${name}.`
    const added = [...catalog.current().tools.keys()].filter((id) => !before.has(id))
    const when = host.opencode.changeTools ? "now" : "from the user's next message on, not in this turn"
    const later = added.length > 0 ? ` You can call ${added.join(", ")} ${when}.` : ""
    return `${describeManifest(manifests.read(name))}\nSaved. Its rules apply from the next call.${later}`
  }

  const manage = tool({
    description: DESCRIPTION,
    args: {
      action: tool.schema.enum([...READING, ...WRITING]),
      name: tool.schema.string().optional().describe("The manifest's name"),
      manifest: draftSchema.optional().describe("The whole plugin.json, for create, update, validate and test"),
      files: filesSchema
        .optional()
        .describe('For create and update: {"scripts/x.sh": "#!/bin/sh…"}. null deletes a file'),
      query: tool.schema.string().optional().describe("For search"),
      hook: tool.schema
        .string()
        .pipe(sampleSchema.shape.hook)
        .optional()
        .describe(`For test: ${HOOK_NAMES.join(", ")} or tool`),
      facts: sampleSchema.shape.facts.optional(),
    },
    async execute({ action, name: named, manifest, files, query, hook, facts }, context) {
      function need<Value>(value: Value | undefined, what: string): Value {
        if (value === undefined) throw new Error(`${action} needs ${what}.`)
        return value
      }
      if (action === "help") return HELP
      if (action === "invalidate") catalog.invalidate()
      if (action === "list" || action === "invalidate" || (action === "validate" && !named && !manifest))
        return describeManifests(manifests.list())
      if (action === "search") {
        const found = manifests.search(need(query, "query"))
        return found.length > 0 ? describeManifests(found) : "No manifest contains all of those words."
      }

      const name = need(named ?? nameIn(manifest), "name")
      switch (action) {
        case "read": {
          const detail = manifests.read(name)
          const others = detail.files.join(", ") || "none"
          return `${describeManifest(detail)}\nOther files in ${detail.folder}: ${others}\n\n${detail.text ?? ""}`
        }
        case "validate":
          if (!manifest) return describeManifest(manifests.read(name))
          manifests.check(name, manifest, files)
          return "The manifest is valid. Nothing was written."
        case "test":
          return describeDryRun(await manifests.test(name, { hook: need(hook, "hook"), facts }, manifest))
        case "create": {
          const change = manifests.planWrite(name, need(manifest, "manifest"), files)
          if (!change.creates) throw new Error(`${name} exists already. Use update to replace it.`)
          return applyChange(action, name, change, context)
        }
        case "update":
          need(manifest ?? files, "manifest or files")
          manifests.read(name)
          return applyChange(action, name, manifests.planWrite(name, manifest, files), context)
        case "delete":
          return applyChange(action, name, manifests.planDelete(name), context)
        default:
          return applyChange(action, name, manifests.planSwitch(name, action === "enable"), context)
      }
    },
  })
  return {
    ...manage,
    execute: (args, context) =>
      manage.execute(args as never, context).catch((error) => {
        throw error instanceof ManifestError && error.code === "invalid"
          ? new Error(`${error.message}\n\n${HELP}`)
          : error
      }),
  }
}
