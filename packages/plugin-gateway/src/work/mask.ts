import { type Masker, maskerOf, openMasker } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import type { SafeText } from "@agent-perks/system"
import type { Route, Setup } from "../config/load.ts"
import { scrub, withoutSecrets } from "../config/secrets.ts"
import type { Reply } from "../delivery.ts"
import { postsComments } from "./forge.ts"

export const NOT_MASKED = "The reply could not be masked, so it was not sent."

/** A burst of deliveries shares one masker, and a change to VibeGuard's settings still counts within seconds. */
const KEPT_MS = 3000
const maskers = new WeakMap<Route, Promise<Masker>>()

async function open(setup: Setup, route: Route): Promise<Masker> {
  const env = { ...setup.config.env, ...withoutSecrets(setup, route) }
  const { isOn, mask } =
    postsComments(route) || route.deliver === "http"
      ? await openMasker(await loadConfig({ directory: route.directory ?? route.base, env }))
      : maskerOf(undefined)
  return { isOn, mask: (text) => mask(scrub(setup, text)) }
}

/** Hides the gateway's own secrets, and, if the route's replies leave the machine, what its project's VibeGuard finds. */
export function routeMasker(setup: Setup, route: Route): Promise<Masker> {
  if (!maskers.has(route)) {
    maskers.set(route, open(setup, route))
    setTimeout(() => maskers.delete(route), KEPT_MS).unref()
  }
  return maskers.get(route) as Promise<Masker>
}

/** Reads a stored reply back. Masking it only now would not do, since the secrets that its session saw are forgotten. */
export async function safeTextOf({ text, masked }: Reply, route: Route, masker: Masker): Promise<SafeText> {
  if (masked) return text as SafeText
  if (masker.isOn || postsComments(route))
    throw new Error("VibeGuard has not masked this reply. Replay it with --rerun.")
  return masker.mask(text)
}
