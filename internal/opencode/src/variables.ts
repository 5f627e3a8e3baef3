import { parseDocument } from "@agent-perks/config"
import type { Env } from "@agent-perks/system"

export const PASSWORD_VARIABLE = "OPENCODE_SERVER_PASSWORD"

/** Set in a private host: the port on which the runner waits for its plugin, and what the plugin says first. */
export const RUNNER_VARIABLE = "PERKS_RUNNER_PORT"
export const TOKEN_VARIABLE = "PERKS_RUNNER_TOKEN"

/** The variable that holds OpenCode's inline config. */
export const INLINE_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"

/** Whether a variable is one of OpenCode's settings. Its keys, and what describes one running process, are not. */
export function isHostSetting(name: string): boolean {
  return /^OPENCODE_(?!(SERVER_\w+|PID|RUN_ID|PROCESS_ROLE|CLIENT|CALLER|\w*(KEY|AUTH_CONTENT))$)\w+$/i.test(name)
}

/** A header that OpenCode puts on each model request of a session. */
export const SESSION_HEADER = "x-opencode-session-id"

/** If this model's requests use a WebSocket in place of `fetch`, says what the user can do about it. */
export function avoidWebSocket(
  model: { providerID: string; id?: string; api?: { id?: string } },
  env: Env,
): string | undefined {
  // GitLab's workflow models run tools themselves, and send the results over their own connection.
  if ((model.api?.id ?? model.id)?.startsWith("duo-workflow")) return "Choose one of GitLab's duo-chat models."
  const name = "OPENCODE_EXPERIMENTAL_WEBSOCKETS"
  return model.providerID === "openai" && /^(?:1|true|yes|on)$/i.test(env[name] ?? "") ? `Unset ${name}.` : undefined
}

/** OpenCode adds the plugins of its inline config to the user's, so no file has to change. */
export function withPlugins(env: Env, plugins: string[], settings?: { experimental: object }): Env {
  const { data } = parseDocument(INLINE_CONFIG_VARIABLE, env[INLINE_CONFIG_VARIABLE] ?? "", true)
  const config = { ...data, plugin: [data.plugin ?? [], plugins].flat() }
  const more = settings && { ...settings, experimental: { ...(data.experimental as object), ...settings.experimental } }
  return { ...env, [INLINE_CONFIG_VARIABLE]: JSON.stringify({ ...config, ...more }) }
}
