import type { PerksConfig } from "@agent-perks/config"
import { BUILTINS } from "@agent-perks/config"
import { columns } from "@agent-perks/system"

export interface PerkState {
  name: string
  enabled: boolean
  description: string
  /** Set if it is off in the user's own sessions, and unattended runs get it all the same. */
  onlyInRuns?: true
  /** The file or variable that decides it. Absent when none does. */
  source?: string
}

export function listPerks(config: PerksConfig): PerkState[] {
  return BUILTINS.map(({ perk, description }) => {
    const { on, inRuns, source } = config.builtin(perk)
    return { name: perk, enabled: on, description, source, ...(inRuns && !on && { onlyInRuns: true }) }
  })
}

export const mark = (enabled: boolean): string => (enabled ? "●" : "○")

export const summaryOf = ({ description, onlyInRuns }: Pick<PerkState, "description" | "onlyInRuns">): string =>
  onlyInRuns ? `${description} (on in unattended runs)` : description

export function describePerks(perks: PerkState[]): string {
  return columns(perks.map((perk) => [`${mark(perk.enabled)} ${perk.name}`, summaryOf(perk)]))
}
