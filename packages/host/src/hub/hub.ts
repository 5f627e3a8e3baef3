import {
  callHost,
  log,
  mergeHooks,
  refuseRequests,
  reloadWhen,
  tellAtStart,
  tellUser,
  withReload,
} from "@agent-perks/builtin"
import type { Client, HookName, Hooks, PluginInput } from "@agent-perks/core"
import { HOOK_NAMES, HOOK_POLICY } from "@agent-perks/core/dispatcher"
import { type JsonObject, messageOf } from "@agent-perks/system"
import { createHost, type Host } from "../host.ts"
import { followPerks } from "../perks/follow.ts"
import { withPerkManagement } from "../perks/tool.ts"
import { honourAssignments } from "./outputs.ts"
import { decidePermission, notePermissionReply } from "./permissions.ts"

/** How many plugins' `auth` or `provider` hooks can be passed on: one for each spare export of the entry point. */
const SPARE_EXPORTS = 16

function forward(host: Host, client: Client): Hooks {
  const gates = HOOK_NAMES.filter((hook) => HOOK_POLICY[hook] === "block" && host.has(hook))
  const gate = (hook: HookName) => (input: never, output: JsonObject) =>
    honourAssignments(hook, output, () => host.trigger(hook, input, output as never))
  return {
    ...Object.fromEntries(gates.filter((hook) => hook !== "permission.ask").map((hook) => [hook, gate(hook)])),
    tool: host.tools,
    dispose: host.dispose,
    async config(config) {
      await host.trigger("config", config, undefined)
      // OpenCode sends this event to its HTTP clients only.
      host.emit({ type: "server.connected", properties: {} })
    },
    async event({ event }) {
      if (event.type === "permission.asked" && host.has("permission.ask")) {
        decidePermission(host, client, event.properties).catch((error) => log(client, "error", messageOf(error)))
      }
      if (event.type === "permission.replied") notePermissionReply(event.properties)
      host.emit(event)
    },
  }
}

/** Hooks for OpenCode: the hub's own first, then one object for each plugin with an `auth` or `provider` hook. */
export async function startHub(input: PluginInput): Promise<Hooks[]> {
  const { client } = input
  let host: Host
  try {
    host = await createHost({
      ...input,
      insideOpenCode: true,
      hostVersion: async () => ((await callHost(client, "get", "/global/health")) as { version?: string }).version,
      onError({ plugin, hook, error }) {
        // A listener that fails on every event would bury the screen.
        const report = hook === "event" ? log : tellUser
        report(client, "error", `Plugin ${plugin} failed in its ${hook} hook: ${messageOf(error)}`)
      },
    })
  } catch (error) {
    // The file that cannot be read may be the one that switches a guard on.
    tellAtStart(client, "error", messageOf(error))
    // Each message tries again, since it would be refused anyway.
    const unwatch = reloadWhen(input.directory, (atMessage) => atMessage)
    const refusal = refuseRequests(messageOf(error), "send your message again")
    return [withReload(input, "hub", { ...refusal, dispose: async () => unwatch() })]
  }

  // Inside OpenCode there is one internal plugin. Its login travels with the hub's own hooks, and needs no spare export.
  const auth = host.plugins.find(({ kind }) => kind === "internal")?.hooks.auth
  const logins = host.plugins.filter(({ kind, hooks }) => kind !== "internal" && (hooks.auth || hooks.provider))
  const problems = [
    ...host.failures.map(({ message }) => message),
    ...host.warnings,
    ...logins
      .slice(SPARE_EXPORTS)
      .map(
        ({ name }) =>
          `Plugin ${name}: the hub passes on the auth and provider hooks of ${SPARE_EXPORTS} plugins at most. List this one in opencode.json instead.`,
      ),
  ]
  if (problems.length > 0) tellAtStart(client, host.failures.length > 0 ? "error" : "warn", problems.join("\n"))
  const hooks = withPerkManagement(input, mergeHooks(followPerks(input, host), forward(host, client)))
  return [
    { ...withReload(input, "hub", hooks), auth },
    ...logins.map(({ hooks }) => ({ auth: hooks.auth, provider: hooks.provider })),
  ]
}
