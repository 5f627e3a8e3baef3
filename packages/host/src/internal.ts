export interface InternalEntry {
  name: string
  spec: string
  load(): Promise<object>
  /** OpenCode has this login itself. Passing ours on would replace it. */
  inOpenCode?: boolean
}

export const AUTH_PACKAGE = "@agent-perks/plugin-auth"

/** The auth plugins, which load before all others and have no switch. */
export const INTERNAL: readonly InternalEntry[] = [
  { name: "toothfairyai", spec: AUTH_PACKAGE, load: () => import("@agent-perks/plugin-auth") },
  {
    name: "copilot",
    spec: `${AUTH_PACKAGE}/copilot`,
    load: () => import("@agent-perks/plugin-auth/copilot"),
    inOpenCode: true,
  },
  {
    name: "codex",
    spec: `${AUTH_PACKAGE}/codex`,
    load: () => import("@agent-perks/plugin-auth/codex"),
    inOpenCode: true,
  },
]
