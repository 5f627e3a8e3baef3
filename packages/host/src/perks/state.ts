import type { PerksConfig } from "@agent-perks/config"
import { BUILTINS } from "@agent-perks/config"
import { columns } from "@agent-perks/system"

export interface PerkState {
  name: string
  enabled: boolean
  description: string
  /** The file or variable that decides it. Absent when none does. */
  source?: string
}

export function listPerks(config: PerksConfig): PerkState[] {
  return BUILTINS.map(({ perk, description }) => {
    const { on, source } = config.builtin(perk)
    return { name: perk, enabled: on, description, source }
  })
}

export const mark = (enabled: boolean): string => (enabled ? "●" : "○")

export function describePerks(perks: PerkState[]): string {
  return columns(perks.map(({ name, enabled, description }) => [`${mark(enabled)} ${name}`, description]))
}
