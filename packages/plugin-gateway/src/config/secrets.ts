import { type PerksConfig, resolvePath } from "@agent-perks/config"
import { type Env, folders } from "@agent-perks/system"
import type { Route, Setup } from "./load.ts"

/** Shorter text turns up by chance. */
const TELLING_LENGTH = 8

/** What the gateway verifies and posts with, on all routes. A hook's URL is its own secret. */
function secretsOf({ settings, routes }: Setup): string[] {
  const all = [...routes.values()].flatMap(({ secret, deliver, deliver_extra: { token, headers, url } }) => [
    secret,
    token,
    deliver === "http" ? url : undefined,
    URL.parse(url ?? "")?.password,
    // With its scheme, as in `Bearer …`, and without.
    ...Object.entries(headers).flatMap(([name, value]) =>
      /auth|key|token|secret/i.test(name) ? [value, value.replace(/^\w+ +/, "")] : [],
    ),
  ])
  return [settings.secret, ...all].filter((secret): secret is string => Boolean(secret))
}

/** The environment for a route's run or script. Each variable that holds a secret of ours is `undefined`. */
export function withoutSecrets(setup: Setup, route: Route): Env {
  const secrets = secretsOf(setup)
  const { env, layers } = setup.config
  function holdsSecret(name: string, value: string): boolean {
    // Without its inline config, the run would have no providers.
    if (route.keep_env.includes(name) || name === "OPENCODE_CONFIG_CONTENT") return false
    const named = layers.some(({ text }) => text.includes(`{env:${name}}`))
    return secrets.some((secret) =>
      value.length < TELLING_LENGTH ? named && value === secret : value === secret || (named && secret.includes(value)),
    )
  }
  return Object.fromEntries(
    Object.entries(env).map(([name, value]) => [name, value && holdsSecret(name, value) ? undefined : value]),
  )
}

/** VibeGuard cannot know these, since the run never gets them. An agent with a shell may still find one in a file. */
export function scrub(setup: Setup, text: string): string {
  return secretsOf(setup)
    .filter((secret) => secret.length >= TELLING_LENGTH)
    .reduce((clean, secret) => clean.replaceAll(secret, "[redacted]"), text)
}

/** Config files, what they name with `{file:…}`, and our own and OpenCode's folders. */
export function secretPaths({ layers, env }: PerksConfig): string[] {
  const files = layers.flatMap(({ source, text, base }) => [
    source,
    ...[...text.matchAll(/\{file:([^}]+)\}/g)].map(([, path]) => resolvePath(path as string, base, env)),
  ])
  return [
    ...files,
    ...[folders(env), folders(env, "opencode")].flatMap(({ config, data, state }) => [config, data, state]),
  ]
}
