import { blockUntilGuardsLoad, type HostContext, mergeHooks } from "@agent-perks/builtin"
import { BUILTINS, type Declaration, type PerksConfig, tryReread } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { messageOf, sharedState } from "@agent-perks/system"
import type { Host } from "../host.ts"

const GUARDS = BUILTINS.filter(({ guard }) => guard)

const textOf = ({ layers }: PerksConfig): string => layers.map(({ source, text }) => source + text).join()

/** Tells the user when a reload has left out a guard that was running before it. */
function announceLostGuards({ directory, opencode, registry }: HostContext, failed: Declaration[]): Hooks {
  const earlier = sharedState(directory, "guards of the last load", () => new Set<string>())
  return {
    // By the time of this hook, the builtins that OpenCode lists by itself have started too.
    async config() {
      for (const builtin of GUARDS) {
        // A redactor that its own settings switch off is running, but guards nothing.
        const works =
          builtin.role === "redactor" ? registry.redactor !== undefined : registry.builtins.has(builtin.perk)
        if (works) earlier.add(builtin.perk)
        else if (earlier.delete(builtin.perk) && !failed.includes(builtin))
          opencode.notifyUser("warn", builtin.guard?.whenOff as string)
      }
    },
  }
}

/**
 * Asks for a reload when the perks in the config files change, whoever wrote them. A reload waits for every goal and loop,
 * so a builtin that is switched off is also stopped as soon as the turns that were running then have ended.
 */
function reloadOnChange({ opencode, registry: { builtins } }: HostContext, host: Host, failed: Declaration[]): Hooks {
  const { config } = host
  const busySessions = new Set<string>()
  /** Each builtin that is to stop, with the sessions whose turns it waits for. */
  const stopping = new Map<string, Set<string>>()
  const hiddenTools: Record<string, false> = {}
  let anyStopped = false
  let lastError: string | undefined

  function stop({ perk, tools = {} }: Declaration): void {
    anyStopped = true
    for (const name of Object.keys(tools)) hiddenTools[name] = false
    builtins
      .get(perk)
      ?.stop()
      .catch((error) => opencode.notifyUser("error", `${perk} did not stop cleanly: ${messageOf(error)}`))
  }

  function stopSwitchedOff(now: PerksConfig): void {
    // A guard stays until the reload, so that no turn runs half guarded.
    for (const builtin of BUILTINS.filter(({ perk, guard }) => !guard && builtins.has(perk))) {
      const { perk } = builtin
      if (now.builtin(perk).perk !== false) stopping.delete(perk)
      else if (!stopping.has(perk)) stopping.set(perk, new Set(busySessions))
      if (stopping.get(perk)?.size === 0) stop(builtin)
    }
  }

  function needsReload(atMessage: boolean): boolean {
    const now = tryReread(config)
    if (typeof now === "string" && now !== lastError)
      opencode.notifyUser("warn", `${now}\nUntil that is fixed, the same perks stay on.`)
    lastError = typeof now === "string" ? now : undefined
    if (typeof now === "string") return false
    stopSwitchedOff(now)
    // The user may have fixed a failed guard's own settings file, and without a reload the message would be refused.
    const mayBeFixed =
      failed.length > 0 && (textOf(now) !== textOf(config) || (atMessage && failed.some(({ guard }) => guard)))
    return anyStopped || mayBeFixed || BUILTINS.some(({ perk }) => now.builtin(perk).on !== config.builtin(perk).on)
  }

  const unwatch = opencode.reloadWhen(needsReload)
  return {
    async event({ event }) {
      if (event.type !== "session.status") return
      const { sessionID, status } = event.properties
      if (status.type !== "idle") return void busySessions.add(sessionID)
      busySessions.delete(sessionID)
      for (const waiting of stopping.values()) waiting.delete(sessionID)
      needsReload(false)
    },
    async "chat.message"(_, { message }) {
      if (anyStopped) message.tools = { ...message.tools, ...hiddenTools }
    },
    dispose: async () => unwatch(),
  }
}

/** Keeps what is running in step with the perks in the config files. */
export function watchPerks(context: HostContext, host: Host): Hooks {
  const blocking = blockUntilGuardsLoad(
    { ...context, config: host.config },
    GUARDS.map(({ perk }) => perk),
    "It starts once no session in this folder is working.\nThen send your message again.",
  )
  if (context.run.unattended || context.opencode.oneShot) return blocking
  const failed = BUILTINS.filter(({ perk }) => host.failures.some(({ plugin }) => plugin === perk))
  return mergeHooks(blocking, announceLostGuards(context, failed), reloadOnChange(context, host, failed))
}
