import type { HookName } from "@agent-perks/core"
import catalog from "./catalog.json" with { type: "json" }

/** What other plugins have to know about a tool. */
export interface ToolTraits {
  /** Its arguments leave the machine. */
  sendsText?: boolean
  /** It stores its arguments for later sessions. The text tells the model what to write in place of a secret. */
  storesText?: string
  /** The argument that a later session takes for the user's own words. */
  promptArgument?: string
}

export interface CommandTraits {
  /** The tools that the agent needs to carry the command out. */
  tools?: string[]
  /** A pattern for the marker with which the agent ends the command's last reply. */
  doneMarker?: string
  /** The settings that its flags override, as `--max-cost` does `max_cost`. A command that has these also takes `--check`. */
  limits?: string[]
  /** Whether its first word chooses one of the `definitions` in the builtin's settings. */
  hasDefinitions?: boolean
  /** Whether it checks the agent's work even without `--check`. */
  alwaysChecks?: boolean
  /**
   * Set for a command that drives a session, and that takes `resume`. It is how long that may take, unless `--max-minutes` or
   * the builtin's `max_minutes` says otherwise.
   */
  minutes?: number
}

/** What a builtin says about itself, in its `declaration.ts`. `bun run sync` gathers these into `catalog.json`. */
export interface Declaration {
  perk: string
  /** What to import. Its `/doctor`, `/settings` and `/cli` subpaths hold the builtin's other parts. */
  module: string
  description: string
  /** What `enable`, `list` and `doctor` say while it is on. */
  notice?: string
  /** About how many tokens it adds to each idle request, if any. `host/src/tokens.test.ts` measures them. */
  tokens?: { attended: number; unattended: number }
  /** Lower numbers load first. */
  loadOrder: number
  /** A guard that is on but not running stops model requests. `whenOff` tells the user what switching it off loses. */
  guard?: {
    whenOff: string
    /** Whether unattended work gets it while its perk is not set. */
    inEveryRun?: boolean
  }
  /** A `redactor` masks text that leaves the machine, and has a `/mask` subpath. The settings of `alerts` say where alerts go. A `sandbox` confines commands, and has a `/run` subpath. */
  role?: "redactor" | "alerts" | "sandbox"
  /** If this is given, these hooks run before every other plugin's, and the builtin's remaining hooks run after them. */
  outermost?: HookName[]
  commands?: Record<string, CommandTraits>
  tools?: Record<string, ToolTraits>
  /** Patterns for what its agents write for Perks to read, and not for a person. A group holds words that a person should see. */
  markers?: string[]
  /** Its subcommand of `perks`. */
  cli?: { name: string; summary: string }
  /** Whether it knows of work that the ledger does not, which its `/status` subpath tells of. */
  hasStatus?: boolean
  /** Whether it installs something in the system, which its `/uninstall` subpath removes. */
  hasUninstall?: boolean
  /** The folders that it writes outside Perks' state and cache, each as a path in the home folder. */
  keeps?: string[]
  /** Whether its `/panel` subpath has something to show on the page of `perks ui`. */
  hasPanel?: boolean
  /** Files that steer it: a name in any folder, a path that starts with `~/`, or one that starts with a `$VARIABLE`. */
  protects?: string[]
}

/** Every builtin in load order, whether or not it is installed. Reading this imports none of them. */
export const BUILTINS = catalog as readonly Declaration[]

export const PERKS: readonly string[] = BUILTINS.map(({ perk }) => perk)

/** The hub's own tool, with which the agent switches perks. */
export const PERKS_TOOL = "plugin_recommend"

/** The tools of all builtins, by name. */
export const BUILTIN_TOOLS: ReadonlyMap<string, ToolTraits> = new Map(
  BUILTINS.flatMap(({ tools = {} }) => Object.entries(tools)),
)

export function builtinWithRole(role: Declaration["role"]): Declaration {
  return BUILTINS.find((builtin) => builtin.role === role) as Declaration
}

/** The builtin that owns a slash command, and what it says about that command. */
export function builtinCommand(name = ""): (CommandTraits & { builtin: Declaration }) | undefined {
  const builtin = BUILTINS.find(({ commands = {} }) => Object.hasOwn(commands, name))
  return builtin && { builtin, ...builtin.commands?.[name] }
}
