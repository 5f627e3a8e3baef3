import { hostContext, mergeHooks, reloadable, reportLoadProblems } from "@agent-perks/builtin"
import type { HookFailure, Hooks, PluginInput } from "@agent-perks/core"
import { refuseRequests } from "@agent-perks/opencode"
import { forwardHooks, loginProblem } from "@agent-perks/opencode/hub"
import { messageOf } from "@agent-perks/system"
import { type Host, startHost } from "../host.ts"
import { repairListings } from "../listing.ts"
import { perkManagement } from "../perks/tool.ts"
import { watchPerks } from "../perks/watch.ts"

/** Hooks for OpenCode: the hub's own first, then one object for each plugin with an `auth` or `provider` hook. */
export async function startHub(input: PluginInput): Promise<Hooks[]> {
  const context = hostContext(input, process.env)
  const { opencode, run } = context
  let host: Host
  try {
    const onError = ({ plugin, hook, error }: HookFailure): void => {
      const message = `Plugin ${plugin} failed in its ${hook} hook: ${messageOf(error)}`
      // A listener that fails on every event would bury the screen.
      if (hook === "event") opencode.log("error", message)
      // A guard may set its permission rules in its `config` hook, so a failure there is a failure to load.
      else if (hook === "config") reportLoadProblems(context, { level: "error", message })
      else opencode.notifyUser("error", message)
    }
    host = await startHost({ ...input, hostVersion: opencode.version, onError }, context)
  } catch (error) {
    // The file that cannot be read may be the one that switches a guard on.
    reportLoadProblems(context, { level: "error", message: messageOf(error) })
    // Each message reloads and tries again, since it would be refused anyway.
    const unwatch = opencode.reloadWhen((atMessage) => atMessage)
    const refusal = refuseRequests(messageOf(error), "send your message again")
    const allowHookless = opencode.requireHooks?.()
    async function dispose(): Promise<void> {
      unwatch()
      allowHookless?.()
    }
    return [reloadable(context, "hub", { ...refusal, dispose })]
  }

  // Inside OpenCode there is one internal plugin. Its login travels with the hub's own hooks, and needs no spare export.
  const auth = host.plugins.find(({ kind }) => kind === "internal")?.hooks.auth
  const logins = host.plugins.filter(({ kind, hooks }) => kind !== "internal" && (hooks.auth || hooks.provider))
  const warnings = [
    ...host.warnings,
    ...logins.flatMap(({ name, hooks }, index) => {
      const problem = loginProblem(opencode, hooks, index)
      return problem ? `Plugin ${name}: ${problem}` : []
    }),
  ]
  reportLoadProblems(
    context,
    ...host.failures.map(({ message }) => ({ level: "error", message }) as const),
    ...warnings.map((message) => ({ level: "warn", message }) as const),
  )

  if (!run.unattended) for (const message of repairListings(host.config)) opencode.notifyUser("warn", message)

  // A builtin that is a guard does this for itself.
  const hasGuard = host.plugins.some(
    ({ kind, hooks }) =>
      kind !== "builtin" && kind !== "internal" && (hooks["tool.execute.before"] || hooks["permission.ask"]),
  )
  const allowHookless = hasGuard ? opencode.requireHooks?.() : undefined
  const hooks = mergeHooks(
    perkManagement(context, host),
    watchPerks(context, host),
    {
      ...forwardHooks(opencode, host, run.unattended),
      tool: host.tools,
    },
    { dispose: async () => allowHookless?.() },
  )
  return [
    { ...reloadable(context, "hub", hooks), auth },
    ...logins.map(({ hooks }) => ({ auth: hooks.auth, provider: hooks.provider })),
  ]
}
