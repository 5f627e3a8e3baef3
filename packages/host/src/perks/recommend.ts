import { BUILTINS, type PerksConfig, type Recommend } from "@agent-perks/config"

export interface Recommendation {
  name: string
  reason: string
}

/** The perks that are off although something here calls for them. Each builtin says what does, in its `doctor` module. */
export async function recommendPerks(config: PerksConfig): Promise<Recommendation[]> {
  const found = BUILTINS.filter(({ perk }) => !config.builtin(perk).on).map(async ({ perk, module }) => {
    const { recommend }: { recommend?: Recommend } = await import(`${module}/doctor`)
    const configured = config.origin([perk])
    const reason =
      (await recommend?.(config)) || (configured && `${configured.source} has settings for it, which are unused`)
    return reason ? [{ name: perk, reason }] : []
  })
  return (await Promise.all(found)).flat()
}

export function describeRecommendations(recommendations: Recommendation[]): string {
  const lines = recommendations.map(({ name, reason }) => `○ ${name}: ${reason}`)
  return lines.join("\n") || "Nothing in this project or on this machine calls for a perk that is off."
}
