import { board, isUnattended, mergeHooks, oneShotRun, reloadWhen, tellUser } from "@agent-perks/builtin"
import { PERKS, type Perk, type PerksConfig, readLayers, readPerks } from "@agent-perks/config"
import type { Hooks, PluginInput } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { BUILTINS } from "../builtins.ts"
import type { Host } from "../host.ts"
import { holdUnguarded } from "./unguarded.ts"

/** What is lost when each guard goes off. */
const GUARDS: Partial<Record<Perk, string>> = {
  vibeguard: "VibeGuard is now off: secrets, those earlier in a conversation too, reach the model as they are.",
  plugins: "The plugins perk is now off: manifests no longer block anything.",
}

/** By directory, the guards that its last load had. */
const lastGuards = new Map<string, Perk[]>()

const textOf = (layers: PerksConfig["layers"]): string => layers.map(({ source, text }) => source + text).join()

/**
 * Follows the perks in the config files, whoever writes them. A change asks for a reload. That waits for every goal and
 * loop, so a perk that is switched off is also stopped as soon as the turns then running have ended.
 */
export function followPerks({ client, directory }: PluginInput, host: Host): Hooks {
  if (isUnattended(directory) || oneShotRun()) return {}
  const { config } = host
  const { builtins } = board(directory)
  const remote = config.layers.filter(({ level }) => level === "remote")
  const failed = BUILTINS.filter(({ perk }) => host.failures.some(({ plugin }) => plugin === perk))
  const busy = new Set<string>()
  /** Each perk that is to stop, with the sessions whose turns it waits for. */
  const leaving = new Map<Perk, Set<string>>()
  const hidden: Record<string, false> = {}
  let stopped = false
  let guardWaits = false
  let complaint: string | undefined

  function stop(perk: Perk): void {
    stopped = true
    const { tool = {} } = host.plugins.find(({ kind, name }) => kind === "builtin" && name === perk)?.hooks ?? {}
    for (const name of Object.keys(tool)) hidden[name] = false
    builtins
      .get(perk)
      ?.stop()
      .catch((error) => tellUser(client, "error", `${perk} did not stop cleanly: ${messageOf(error)}`))
  }

  function hasChanged(): boolean {
    const layers = [...remote, ...readLayers(config)]
    const perks = readPerks(layers, config.env, () => {})
    guardWaits = perks.get("vibeguard")?.on === true && !builtins.has("vibeguard") && !config.perks.get("vibeguard")?.on
    // A guard stays until the reload, so that no turn runs half guarded.
    for (const perk of PERKS.filter((name) => !GUARDS[name] && builtins.has(name))) {
      if (perks.get(perk)?.on !== false) leaving.delete(perk)
      else if (!leaving.has(perk)) leaving.set(perk, new Set(busy))
      if (leaving.get(perk)?.size === 0) stop(perk)
    }
    if (failed.length > 0 && textOf(layers) !== textOf(config.layers)) return true
    return PERKS.some((perk) => {
      const [was, is] = [config.perks.get(perk)?.on, perks.get(perk)?.on]
      return is === undefined ? was !== undefined : is !== (was ?? builtins.has(perk))
    })
  }

  function isStale(atMessage: boolean): boolean {
    try {
      const changed = hasChanged()
      complaint = undefined
      // A guard's own settings file may have been mended, and the message would be refused anyway.
      return changed || stopped || (atMessage && failed.some(({ guard }) => guard))
    } catch (error) {
      if (complaint !== messageOf(error)) tellUser(client, "warn", `${messageOf(error)}\nPerks stay as they were.`)
      complaint = messageOf(error)
      return false
    }
  }

  const unwatch = reloadWhen(directory, isStale)
  const hooks: Hooks = {
    // By now, the builtins that OpenCode lists by itself have started too.
    async config() {
      const guarding = (perk: Perk): boolean =>
        perk === "vibeguard" ? !!board(directory).redactor : builtins.has(perk)
      const guards = PERKS.filter((perk) => GUARDS[perk] && guarding(perk))
      for (const perk of lastGuards.get(directory) ?? [])
        if (!guards.includes(perk) && !failed.some((entry) => entry.perk === perk && entry.guard))
          tellUser(client, "warn", GUARDS[perk] as string)
      lastGuards.set(directory, guards)
    },
    async event({ event }) {
      if (event.type !== "session.status") return
      const { sessionID, status } = event.properties
      if (status.type !== "idle") return void busy.add(sessionID)
      busy.delete(sessionID)
      for (const waiting of leaving.values()) waiting.delete(sessionID)
      isStale(false)
    },
    async "chat.message"(_, { message }) {
      if (stopped) message.tools = { ...message.tools, ...hidden }
    },
    dispose: async () => unwatch(),
  }
  return mergeHooks(
    hooks,
    holdUnguarded(client, () => guardWaits),
  )
}
