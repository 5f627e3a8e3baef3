import type { PerksConfig } from "@agent-perks/config"
import { INLINE_CONFIG_VARIABLE } from "@agent-perks/opencode"
import { type Env, folders } from "@agent-perks/system"
import type { Route, Setup } from "./load.ts"

/** A shorter secret could match unrelated text by chance. */
const MIN_SECRET_LENGTH = 8

/** All routes' signing secrets and posting credentials. An `http` target's URL counts, as it often holds a token. */
function secretsOf({ settings, routes }: Setup): string[] {
  const all = [...routes.values()].flatMap(({ secret, deliver, deliver_extra: { token, headers, url } }) => [
    secret,
    token,
    deliver === "http" ? url : undefined,
    URL.parse(url ?? "")?.password,
    // A credential header counts both with its scheme, as in `Bearer …`, and without it.
    ...Object.entries(headers).flatMap(([name, value]) =>
      /auth|key|token|secret/i.test(name) ? [value, value.replace(/^\w+ +/, "")] : [],
    ),
  ])
  return [settings.secret, ...all].filter((secret): secret is string => Boolean(secret))
}

/** The environment for a route's run or script. Variables that hold a gateway secret are set to `undefined`. */
export function withoutSecrets(setup: Setup, route: Route): Env {
  const secrets = secretsOf(setup)
  const { env, layers } = setup.config
  function holdsSecret(name: string, value: string): boolean {
    // Without its inline config, the run would have no providers.
    if (route.keep_env.includes(name) || name === INLINE_CONFIG_VARIABLE) return false
    const named = layers.some(({ text }) => text.includes(`{env:${name}}`))
    return secrets.some((secret) =>
      value.length < MIN_SECRET_LENGTH
        ? named && value === secret
        : value === secret || (named && secret.includes(value)),
    )
  }
  return Object.fromEntries(
    Object.entries(env).map(([name, value]) => [name, value && holdsSecret(name, value) ? undefined : value]),
  )
}

/**
 * Redacts the gateway's own secrets. VibeGuard cannot recognise them, because the run's environment lacks them, but an
 * agent with a shell may still find one in a file.
 */
export function scrub(setup: Setup, text: string): string {
  return secretsOf(setup)
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((clean, secret) => clean.replaceAll(secret, "[redacted]"), text)
}

/** Paths that a run must not read: config files, their `{file:…}` targets, and Perks' and OpenCode's folders. */
export function secretPaths({ layers, env, referencedFiles }: PerksConfig): string[] {
  return [
    ...layers.map(({ source }) => source),
    ...referencedFiles(),
    ...[folders(env), folders(env, "opencode")].flatMap(({ config, data, state }) => [config, data, state]),
  ]
}
