import type { PerksConfig } from "./load.ts"

/** One line of `perks doctor`. Any `error` makes it exit non-zero. */
export interface Finding {
  level: "ok" | "warning" | "error"
  message: string
  /** What to do about it. */
  fix?: string
}

/** A builtin's part of `perks doctor`. `options` are those of its `plugin` entry. A throw counts as an error. */
export type Checks = (config: PerksConfig, options?: object) => Promise<Finding[]>

/** Says what in this project or on this machine calls for a builtin that is off, if anything does. */
export type Recommend = (config: PerksConfig) => Promise<string | false | undefined>
