// Generates the JSON Schema of tfcode.json from the zod schemas that parse it; `--check` only compares.
import { settingsSchema as workspaceSchema } from "@agent-perks/builtin/workspace-settings"
import { BUILTINS, PERKS } from "@agent-perks/config"
import { z } from "zod"
import { workspaces, writeGenerated } from "./workspaces.ts"

const about = (perk: string): string => BUILTINS.find((builtin) => builtin.perk === perk)?.description ?? perk
const byPerk = (value: z.ZodType): z.ZodType =>
  z.strictObject(Object.fromEntries(PERKS.map((perk) => [perk, value.optional().describe(about(perk))]))).optional()

const exported = workspaces().flatMap(({ name, exports }) =>
  Object.keys(exports).map((subpath) => name + subpath.slice(1)),
)
const owners = [
  { perk: "runs", module: "@agent-perks/runs" },
  { perk: "auth", module: "@agent-perks/plugin-auth" },
  ...BUILTINS,
].filter((owner) => exported.includes(`${owner.module}/settings`))
const sections = await Promise.all(
  owners.map(async (owner) => [owner.perk, z.optional((await import(`${owner.module}/settings`)).settingsSchema)]),
)

const onOff = z.union([z.boolean(), z.string().regex(/^(true|false|\{(env|file):.+\})$/)])
// Loose, because TF Code keeps the host's own settings in the same file.
const config = z.looseObject({
  plugin: z
    .array(z.union([z.string(), z.tuple([z.string(), z.record(z.string(), z.unknown())])]))
    .optional()
    .describe("npm packages and paths to load, each alone or as [spec, options]"),
  perks: byPerk(onOff).describe("Which builtins are on"),
  builtin: byPerk(z.object({ enabled: onOff })).describe("The older form of perks"),
  workspace: workspaceSchema.optional(),
  ...Object.fromEntries(sections),
})

writeGenerated("packages/host/tfcode.schema.json", {
  title: "tfcode.json",
  allowComments: true,
  allowTrailingCommas: true,
  ...z.toJSONSchema(config, { io: "input", target: "draft-7", unrepresentable: "any" }),
})
