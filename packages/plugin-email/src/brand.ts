import type { Settings } from "./settings.ts"

export interface Brand {
  name: string
  /** The sender's display name. */
  alias: string
  ctaLabel: string
  color: string
  footer: string
}

/** The branding from the settings. If they give no name, TF Code's default names are used. */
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
