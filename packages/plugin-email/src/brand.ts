import type { Settings } from "./settings.ts"

export interface Brand {
  name: string
  /** The sender's display name. */
  alias: string
  ctaLabel: string
  color: string
  footer: string
}

/** TF Code's defaults, until the settings give a name. */
export function brandOf({ brand, from }: Settings): Brand {
  const own = brand.name ?? from?.name
  const name = own ?? "ToothFairyAI"
  return {
    name,
    alias: from?.name ?? name,
    ctaLabel: `Open ${own ?? "TF Code"}`,
    color: brand.color ?? "#4f46e5",
    footer: brand.footer ?? `Sent by an automated agent for ${name}.`,
  }
}
