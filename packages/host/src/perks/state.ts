import type { Perk, PerksConfig } from "@agent-perks/config"
import { columns } from "@agent-perks/system"
import { BUILTINS } from "../builtins.ts"
import { planPlugins } from "../loader/plan.ts"

export interface PerkState {
  name: Perk
  enabled: boolean
  description: string
  /** The file or variable that decides it. Absent when none does. */
  source?: string
}

/** Every perk as the config has it. A builtin that is only listed as a plugin is on too. */
export function listPerks(config: PerksConfig): PerkState[] {
  const { plugins, outer } = planPlugins(config, { insideOpenCode: true })
  return BUILTINS.map(({ perk, description, package: name }) => {
    const setting = config.perks.get(perk)
    const listed = [...plugins, ...outer].find(
      (plugin) => (plugin.kind === "builtin" ? plugin.spec : plugin.name) === name,
    )
    const source = setting?.layer.source ?? listed?.source
    return { name: perk, enabled: setting?.on ?? listed !== undefined, description, source }
  })
}

export const mark = (enabled: boolean): string => (enabled ? "●" : "○")

export function describePerks(perks: PerkState[]): string {
  return columns(perks.map(({ name, enabled, description }) => [`${mark(enabled)} ${name}`, description]))
}
