// Runs plugins that are written to the specification inside OpenCode 2.

import type { Hooks, Plugin, PluginInput } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { createClient } from "../compat/client.ts"
import type { ConnectPlugin } from "../compat/gaps.ts"
import { userConfig } from "../compat/user-config.ts"
import { refuseRequests } from "../refuse.ts"
import { RELOAD_DELAYED } from "../reload-holds.ts"
import { waitForBackground } from "./background.ts"
import { Bridge } from "./bridge.ts"
import { bridgeConfig, NO_SETTINGS, runConfigHooks, samplingHooks } from "./config.ts"
import { bridgeConfinement } from "./confine.ts"
import { connect } from "./connect.ts"
import type { Context, HostTool } from "./host.ts"
import { bridgeHttp } from "./http.ts"
import { bridgeLogins } from "./logins.ts"
import { createNotices } from "./notices.ts"
import { bridgePermissions } from "./permissions.ts"
import { bridgePrompts, nameTitleMessages } from "./prompts.ts"
import { createReloader } from "./reload.ts"
import { bridgeReplies } from "./replies.ts"
import { bridgeRequests } from "./requests.ts"
import { bridgeToolCalls, hostTools, offerTools } from "./tools.ts"

function pluginInput({ ctx, directory }: Bridge, clientOf: ConnectPlugin): PluginInput {
  const { id, directory: worktree } = ctx.location.project
  return {
    ...clientOf("A plugin"),
    directory,
    worktree,
    project: { id, worktree, time: { created: Date.now() } },
    $: Bun.$ as unknown as PluginInput["$"],
    experimental_workspace: { register() {} },
  }
}

async function followEvents(bridge: Bridge, signal: AbortSignal): Promise<void> {
  const { ctx, translator } = bridge
  await waitForBackground(bridge)
  for await (const raw of ctx.event.subscribe({ signal }))
    for (const event of translator.translate(raw)) bridge.events.emit("event", event)
}

/** Starts plugin functions in one directory, and returns what stops them. */
export async function adapt(ctx: Context, plugins: Plugin[]): Promise<() => Promise<void>> {
  const bridge = new Bridge(ctx)
  const notices = createNotices(bridge)
  const report = (error: unknown): void => notices.log("error", messageOf(error))
  const reloader = createReloader(bridge)
  let settings = NO_SETTINGS
  let tools: HostTool[] = []
  let stopped: Promise<unknown> | undefined
  /** A reload does not bring the events back, so this refusal outlasts it. */
  const withoutEvents: Hooks[] = []
  const logins = await bridgeLogins(bridge, () => settings.whole, report)
  const opencode = connect(bridge, notices, reloader, logins)
  const { clientOf, hooks: clientHooks } = createClient(bridge, opencode, () =>
    settings === NO_SETTINGS ? userConfig(bridge.directory) : settings.whole,
  )

  async function start(): Promise<void> {
    const input = pluginInput(bridge, clientOf)
    const options = Object.keys(ctx.options ?? {}).length > 0 ? ctx.options : undefined
    bridge.plugins = [clientHooks, samplingHooks(() => settings), ...withoutEvents]
    bridge.changedTools = undefined
    stopped = undefined
    settings = NO_SETTINGS
    // OpenCode would go on without a plugin whose `setup` throws, although it may be a guard.
    function refuse(error: unknown): Hooks {
      const reason = `A plugin did not start: ${messageOf(error)}`
      if (bridge.isPrivate) bridge.shared.failures.push(reason)
      return refuseRequests(reason)
    }
    for (const plugin of plugins) bridge.plugins.push(await (async () => plugin(input, options))().catch(refuse))
    try {
      settings = await runConfigHooks(bridge, report)
      tools = await hostTools(bridge)
    } catch (error) {
      bridge.plugins.push(refuse(error))
    }
  }

  async function stop(): Promise<void> {
    stopped ??= Promise.all(bridge.plugins.map(async (hooks) => hooks.dispose?.().catch(report)))
    await stopped
  }

  const publish = (): Promise<unknown> =>
    Promise.all(
      [ctx.tool, ctx.command, ctx.agent, ctx.mcp, ctx.skill, ctx.provider, ctx.integration].map((list) =>
        list.reload().catch(report),
      ),
    )
  const adapter = { start, stop, publish, translator: bridge.translator, changes: () => settings.changes }

  // A request that arrives in the middle of a reload would meet no guard, so it waits.
  const afterReload = async (): Promise<void> => void (await bridge.shared.reloading)
  for (const hook of ["context", "title", "compaction", "generate", "model.request", "http.request"] as const)
    await ctx.session.hook(hook, afterReload)
  await bridgeHttp(bridge, logins)
  await start()
  await ctx.integration.reload()
  await nameTitleMessages(bridge)
  await bridgeRequests(bridge)
  await bridgeReplies(bridge)
  await bridgeConfinement(bridge)
  await bridgeToolCalls(bridge)
  await bridgePermissions(bridge, () => settings.changes)
  await bridgeConfig(bridge, () => settings, report)
  await offerTools(bridge, () => tools)
  let wasDelayed = false
  await bridgePrompts(bridge, async (sessionID) => {
    const isDelayed = !(await reloader.reloadIfDue(true))
    if (isDelayed && !wasDelayed) notices.notifyUser("warn", RELOAD_DELAYED)
    wasDelayed = isDelayed
    await notices.showPending(sessionID)
  })

  bridge.events.on("event", (event) => {
    for (const hooks of bridge.plugins) (async () => hooks.event?.({ event }))().catch(report)
    if (event.type === "session.idle") void reloader.reloadIfDue(false)
  })
  const following = new AbortController()
  void followEvents(bridge, following.signal)
    .catch(report)
    // Every limit counts events, so without them none would hold.
    .then(() => {
      withoutEvents.push(refuseRequests("OpenCode no longer sends its events to plugins."))
      bridge.plugins.push(...withoutEvents)
    })

  bridge.shared.adapters.add(adapter)
  return async function cleanUp() {
    bridge.shared.adapters.delete(adapter)
    await stop()
    following.abort()
  }
}
