import { EventEmitter } from "node:events"
import type { Event, HookInput, HookName, HookOutput, Hooks } from "@agent-perks/core"
import type { Part } from "@opencode-ai/sdk"
import type { Confinement } from "../confine.ts"
import type { RequestWatcher } from "../types.ts"
import { RUNNER_VARIABLE } from "../variables.ts"
import { EventTranslator } from "./events.ts"
import type { Context, HostModelInfo, HostTool } from "./host.ts"
import { ourName } from "./names.ts"
import { type Shared, sharedIn } from "./shared.ts"

/** What the parts of the adapter share: OpenCode 2's context on one side, and the specification's hooks on the other. */
export class Bridge {
  readonly ctx: Context
  readonly directory: string
  readonly shared: Shared
  readonly translator: EventTranslator
  /** Emits each translated event. */
  readonly events: EventEmitter<{ event: [Event] }> = new EventEmitter<{ event: [Event] }>().setMaxListeners(0)
  readonly isPrivate: boolean = process.env[RUNNER_VARIABLE] !== undefined
  /** By `provider/model`. */
  readonly models: Map<string, HostModelInfo> = new Map()
  /** For each session whose prompt is in `chat.message`, the parts that plugins have posted to it meanwhile. */
  readonly arriving: Map<string, Part[]> = new Map()
  /** For each session, the system text that a plugin has given its last prompt. It lasts until the session is idle. */
  readonly systems: Map<string, string> = new Map()
  /** The hooks of each plugin function, in order. A reload replaces them. */
  plugins: Hooks[] = []
  /** The watchers of model requests that these plugins have added. */
  readonly watchers: Set<RequestWatcher> = new Set()
  /** Set while one of these plugins is the sandbox. */
  confinement?: Confinement
  /** How the tools have changed since the plugins started. */
  changedTools?: { added: HostTool[]; removed: string[] }

  constructor(ctx: Context) {
    this.ctx = ctx
    this.directory = ctx.location.directory
    this.translator = new EventTranslator(this.directory)
    this.shared = sharedIn(this.directory)
  }

  /** OpenCode applies transforms in the order of their registration, so one that `work` registers comes after those of all plugins. */
  beforeFirstPrompt(work: () => Promise<unknown>): void {
    let done: Promise<unknown> | undefined
    void this.ctx.session.hook("prompt", async () => {
      done ??= work()
      await done
    })
  }

  /** The name under which hooks know one of OpenCode's tools, or a plugin's. */
  toolName(offered: string): string {
    return ourName(this.shared.pluginTools.get(offered) ?? offered)
  }

  has(name: HookName): boolean {
    return this.plugins.some((hooks) => hooks[name])
  }

  /** Calls a hook of each plugin in turn, and returns `output`. A throw stops the rest. */
  async trigger<Name extends HookName>(
    name: Name,
    input: HookInput<Name>,
    output: HookOutput<Name>,
  ): Promise<HookOutput<Name>> {
    for (const hooks of this.plugins) await (hooks[name] as (...args: unknown[]) => Promise<void>)?.(input, output)
    return output
  }
}
