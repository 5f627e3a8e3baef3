import type { HookName } from "@agent-perks/core"
import type { Checks, Perk } from "@agent-perks/core/config"

export interface BuiltinEntry {
  perk: Perk
  package: string
  description: string
  load(): Promise<object>
  doctor?(): Promise<{ checks: Checks }>
  /** If it cannot start, model requests stop. */
  guard?: boolean
  /** Given, these hooks run before every other plugin's, and the builtin's remaining hooks after. */
  outermost?: readonly HookName[]
}

/** The builtins in load order. Nothing here imports one until its perk is on. */
export const BUILTINS: readonly BuiltinEntry[] = []
