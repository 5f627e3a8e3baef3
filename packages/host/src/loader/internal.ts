export const AUTH_PACKAGE = "@agent-perks/plugin-auth"

/**
 * The auth plugins, which load before all others and have no switch. `inOpenCode` marks a login that OpenCode has itself,
 * and that ours would replace.
 */
export const INTERNAL: readonly { name: string; spec: string; inOpenCode?: boolean }[] = [
  { name: "toothfairyai", spec: AUTH_PACKAGE },
  { name: "copilot", spec: `${AUTH_PACKAGE}/copilot`, inOpenCode: true },
  { name: "codex", spec: `${AUTH_PACKAGE}/codex`, inOpenCode: true },
]
