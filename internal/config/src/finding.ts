import type { PerksConfig } from "./load.ts"

/** One line of `perks doctor`. Any `error` makes it exit non-zero. */
export interface Finding {
  level: "ok" | "warning" | "error"
  message: string
  /** What to do about it. */
  fix?: string
}

/** A builtin's part of `perks doctor`. `options` are those that it is listed with. A throw counts as an error. */
export type Checks = (config: PerksConfig, options?: object) => Promise<Finding[]>
