import type { HostedInput } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import type { Hooks, PluginInput } from "@agent-perks/core"
import { pluginFunctions } from "@agent-perks/opencode"
import type { Adoption } from "@agent-perks/opencode/hub"
import type { LoginStore } from "@agent-perks/plugin-auth/store"
import { withDeadline } from "@agent-perks/system"
import { importBundled } from "@agent-perks/system/bundle"
import { installPackage } from "../install/cache.ts"
import { dependencyFolders, prepareFolder } from "../install/dependencies.ts"
import type { Messages } from "../messages/types.ts"
import { findEntry } from "./entry.ts"
import { type Failure, failure, type Stage } from "./failure.ts"
import { importEntry } from "./import.ts"
import type { Planned } from "./plan.ts"
import { misspeltHooks, startPlugin } from "./start.ts"

export const START_TIMEOUT_MS = 10_000
const INSTALL_TIMEOUT_MS = 60_000

export type LoadedPlugin = Planned & { hooks: Hooks }

export interface Loaded {
  plugins: LoadedPlugin[]
  failures: Failure[]
  warnings: string[]
}

export interface LoadOptions {
  /** How long a plugin may take to import, and again to start. Default: 10,000. */
  startTimeoutMs?: number
  /** For packages that declare `engines.opencode`. Without it, the declaration is not checked. */
  hostVersion?: () => Promise<string | undefined>
}

/** What the loader gives to builtins and logins, and to no other plugin. */
export interface Services extends Pick<HostedInput, "perks"> {
  messages?: Messages
  logins?: LoginStore
}

/** Installs, imports and starts plugins in order. One that fails is recorded, and the rest go on. */
export async function loadPlugins(
  planned: Planned[],
  input: PluginInput,
  config: PerksConfig,
  options: LoadOptions = {},
  services: Services = {},
  adoption?: Adoption,
): Promise<Loaded> {
  const { startTimeoutMs = START_TIMEOUT_MS, hostVersion } = options
  const loaded: Loaded = { plugins: [], failures: [], warnings: [] }

  async function attempt<Result>(
    who: { name: string; source: string },
    stage: Stage,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    try {
      return await work()
    } catch (error) {
      loaded.failures.push(failure(who, stage, error))
      return undefined
    }
  }

  const late = `bun install was still running after ${INSTALL_TIMEOUT_MS / 1000} s. Check the network, then start again`
  const install = <Result>(
    who: { name: string; source: string },
    work: () => Promise<Result>,
  ): Promise<Result | undefined> => attempt(who, "install", () => withDeadline(work(), INSTALL_TIMEOUT_MS, late))

  // Every install ends before the first import, because Bun remembers a module that it could not find.
  const installer = { $: input.$, env: config.env }
  const roots = dependencyFolders(planned, config.env)
  const [paths] = await Promise.all([
    Promise.all(
      planned.map((plugin) =>
        plugin.kind === "npm"
          ? install(plugin, () => installPackage(plugin, installer))
          : plugin.kind === "path"
            ? plugin.path
            : undefined,
      ),
    ),
    ...roots.map((source) =>
      install({ name: `dependencies in ${source}`, source }, () => prepareFolder(source, installer)),
    ),
  ])

  const entries = new Map<Planned, string>()
  async function importPlugin(plugin: Planned, path: string | undefined): Promise<object | undefined> {
    if (plugin.kind === "internal" || plugin.kind === "builtin") return importBundled(import.meta.resolve(plugin.spec))
    if (!path) return undefined
    const entry = await findEntry(path, hostVersion)
    entries.set(plugin, entry)
    return importEntry(entry, adoption ? roots : [])
  }

  // Importing a builtin has no side effects, so all are imported side by side. A failure comes up again below.
  for (const plugin of planned) if (plugin.kind === "builtin") importPlugin(plugin, undefined).catch(() => {})

  for (const [index, plugin] of planned.entries()) {
    const functions = await attempt(plugin, "import", async () => {
      const module = await withDeadline(
        importPlugin(plugin, paths[index]),
        startTimeoutMs,
        `its module was still loading after ${startTimeoutMs / 1000} s`,
      )
      if (module && "owner" in plugin && adoption?.isNative(plugin, module)) return []
      return module && pluginFunctions(module)
    })
    const ours = plugin.kind === "builtin" || plugin.kind === "internal"
    const given: HostedInput = ours ? { ...input, ...services } : input
    const entry = entries.get(plugin)
    for (const [exportName, own] of functions ?? []) {
      const start = adoption && entry && "owner" in plugin ? adoption.watch(plugin, entry, own) : own
      const named = { ...plugin, name: functions?.length === 1 ? plugin.name : `${plugin.name}#${exportName}` }
      const hooks = await attempt(named, "start", () => startPlugin(start, given, plugin.options, startTimeoutMs, ours))
      if (!hooks) continue
      loaded.plugins.push({ ...named, hooks })
      loaded.warnings.push(...misspeltHooks(hooks).map((typo) => `Plugin ${named.name} ${typo}`))
    }
  }
  return loaded
}
