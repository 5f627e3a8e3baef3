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
  // A sender called "Acme's agent" works for Acme. One called "Build bot" names no product that a button could open.
  const own = brand.name ?? from?.name?.replace(/['’]s (\w+ )?(agent|assistant|bot)$/i, "")
  const isAgent = !brand.name && /\b(agent|assistant|bot)$/i.test(own ?? "")
  const name = own ?? "ToothFairyAI"
  return {
    name,
    alias: from?.name ?? name,
    ctaLabel: isAgent ? "Open the link" : `Open ${own ?? "TF Code"}`,
    color: brand.color ?? "#4f46e5",
    footer: brand.footer ?? (isAgent ? `Sent automatically by ${name}.` : `Sent by an automated agent for ${name}.`),
  }
}
