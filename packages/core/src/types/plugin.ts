import type { OpencodeClient, Project } from "@opencode-ai/sdk"
import type { Hooks, PluginOptions } from "./hooks.ts"
import type { Shell } from "./shell.ts"

export type Client = OpencodeClient

export interface WorkspaceInfo {
  id: string
  projectID: string
  type: string
  name: string
  branch: string | null
  directory: string | null
  extra: unknown
}

export type WorkspaceTarget =
  { type: "local"; directory: string } | { type: "remote"; url: string | URL; headers?: HeadersInit }

export interface WorkspaceAdapter {
  name: string
  description: string
  configure(workspace: WorkspaceInfo): WorkspaceInfo | Promise<WorkspaceInfo>
  create(workspace: WorkspaceInfo, env: Record<string, string | undefined>, from?: WorkspaceInfo): Promise<void>
  remove(workspace: WorkspaceInfo): Promise<void>
  target(workspace: WorkspaceInfo): WorkspaceTarget | Promise<WorkspaceTarget>
}

export interface PluginInput {
  project: Project
  directory: string
  /** The root of the git work tree, or `/` outside one. */
  worktree: string
  /** While a plugin starts, await only `client.app.log`: OpenCode holds other calls until every plugin has started. */
  client: Client
  /** Missing at run time where the host runs on Node, as OpenCode's desktop app does. */
  $: Shell
  /** Reachable only under `opencode serve`; elsewhere a placeholder. */
  serverUrl: URL
  experimental_workspace: { register(type: string, adapter: WorkspaceAdapter): void }
}

/**
 * Runs once per project directory and returns the plugin's hooks.
 *
 * @example
 * export const Stamp: Plugin = async () => ({
 *   "shell.env": async (_input, output) => { output.env.STAMPED = "yes" },
 * })
 */
export type Plugin = (input: PluginInput, options?: PluginOptions) => Promise<Hooks>

/** The other way to export a plugin: as the module's default export. */
export interface PluginModule {
  id?: string
  server: Plugin
  tui?: never
}
