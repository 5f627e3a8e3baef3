// The only source of `SafeText`.

import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import type { SafeText } from "@agent-perks/system"
import { importPart } from "./import-part.ts"
import type { Handover, Redactor } from "./registry.ts"

export interface Masker {
  /** False if the user has no redactor on. Text then leaves the machine as it is. */
  isOn: boolean
  mask(text: string): Promise<SafeText>
}

/** What a redactor exports as `/mask`. There is no function if its own settings switch it off. */
export interface MaskModule {
  openMask(config: PerksConfig, known: Partial<Handover>): ((text: string) => string) | undefined
}

/** The masker of a redactor that runs in this process, or of none. */
export const maskerOf = (redactor: Pick<Redactor, "mask"> | undefined, sessionID?: string): Masker => ({
  isOn: redactor !== undefined,
  mask: async (text) => ((await redactor?.mask(text, sessionID)) ?? text) as SafeText,
})

/**
 * The masker for a project's unattended work, in any process and with no OpenCode. It knows the rules and the env files. With a `handover`, it also
 * knows what a session has seen. It rejects if the redactor is on and cannot work.
 */
export async function openMasker(config: PerksConfig, handover?: Handover): Promise<Masker> {
  const { inRuns, options } = config.builtin(builtinWithRole("redactor").perk)
  if (!handover && !inRuns) return maskerOf(undefined)
  const { openMask }: MaskModule = await (handover ? import(handover.module) : importPart(config, "redactor", "mask"))
  const mask = openMask(config, handover ?? { options })
  return maskerOf(mask && { mask: async (text) => mask(text) })
}
