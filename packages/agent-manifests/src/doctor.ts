import { existsSync } from "node:fs"
import { join } from "node:path"
import type { Checks, Finding } from "@agent-perks/config"
import { projectRoot, type Recommend } from "@agent-perks/config"
import { listFolder } from "@agent-perks/system"
import { openManifests } from "./api.ts"
import { count } from "./describe.ts"

export const checks: Checks = async (config) => {
  const manifests = openManifests(config).list()
  const enabled = manifests.filter(({ status }) => status === "enabled")
  return [
    { level: "ok", message: `Manifests are on, with ${count(enabled.length, "enabled manifest")}` },
    ...manifests.flatMap(({ name, folder, errors, warnings }): Finding[] => [
      ...errors.map((error): Finding => ({ level: "error", message: error, fix: `Fix it, or remove ${folder}.` })),
      ...warnings.map((warning): Finding => ({ level: "warning", message: `Manifest ${name}: ${warning}` })),
    ]),
  ]
}

export const recommend: Recommend = async (config) => {
  const folder = join(projectRoot(config), ".tfcode", "plugin")
  const manifest = listFolder(folder).find((name) => existsSync(join(folder, name, "plugin.json")))
  return manifest && `the manifest .tfcode/plugin/${manifest} does nothing while this perk is off`
}
