import { type PerksConfig, tryReread } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import type { HostContext } from "./context.ts"

/** A guard that is switched on starts only with a reload or a restart. Work must not go on unguarded meanwhile. */
export function blockUntilGuardsLoad(
  { registry, config }: HostContext & { config: PerksConfig },
  perks: string[],
  advice: string,
): Hooks {
  const off = perks.filter((perk) => !config.builtin(perk).on)
  if (off.length === 0) return {}
  return {
    async "chat.params"() {
      const now = tryReread(config)
      const waiting =
        typeof now !== "string" && off.find((perk) => now.builtin(perk).on && !registry.builtins.has(perk))
      if (waiting)
        throw new Error(
          `Perks stopped this request. The perk ${waiting} has been switched on, and is a guard. ${advice}`,
        )
    },
  }
}
