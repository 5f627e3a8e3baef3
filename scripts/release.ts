// Versions the packages from the pending changesets, builds them, and publishes each version that the registry lacks.
// A run that fails half-way can be repeated.

import { join } from "node:path"
import { parseArgs } from "node:util"
import { runCli } from "@agent-perks/system/cli"
import { $, Glob } from "bun"
import { publishedPackages, ROOT, type Workspace } from "./workspaces.ts"

async function isPublished({ name, version }: Workspace, registry: string): Promise<boolean> {
  const response = await fetch(`${registry.replace(/\/$/, "")}/${name.replace("/", "%2f")}`)
  if (response.status === 404) return false
  if (!response.ok) throw new Error(`The registry answered ${response.status} for ${name}`)
  return version in (await response.json()).versions
}

await runCli(async () => {
  const { registry } = parseArgs({ options: { registry: { type: "string" } } }).values
  // Publishing cannot be undone, so there is no default to publish to by accident.
  if (!registry) throw new Error("Say where to publish: bun run release --registry <url>")
  const bun = process.execPath
  $.cwd(ROOT)

  if ([...new Glob("*.md").scanSync(join(ROOT, ".changeset"))].length > 0) {
    await $`${bun} --bun changeset version`
    await $`${bun} install --lockfile-only`
  }
  await $`${bun} run build --force`

  for (const workspace of publishedPackages()) {
    if (await isPublished(workspace, registry)) console.log(`${workspace.name}@${workspace.version} is already there`)
    else await $`${bun} publish --access public --registry ${registry}`.cwd(join(ROOT, workspace.folder))
  }
})
