// What a builtin shows on the page of `perks ui`. It gives plain data, and the page decides how that looks.

import type { Outcome } from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"

export interface PanelAction {
  /** The builtin's `act` gets these two back. */
  name: string
  target: string
  label: string
}

/** One thing that an item has done, or has still to do. */
export interface PanelEvent {
  at: number
  /** The state, where there is no outcome yet. */
  outcome: Outcome | "queued" | "running"
  text: string
  /** Its own id in the ledger, if that is not the item's. */
  ref?: string
  actions?: PanelAction[]
}

/** A job or a route. */
export interface PanelItem {
  id: string
  title: string
  directory?: string
  status: string
  isHealthy: boolean
  facts: string[]
  /** Why it cannot run. */
  problem?: string
  actions: PanelAction[]
  /** Newest first. Without this, the page lists the rows that the ledger has for `id`. */
  recent?: PanelEvent[]
}

/** The `/panel` subpath of a builtin that declares `hasPanel`. */
export interface PanelModule {
  title: string
  /** What to do when there are no items, with commands in backquotes. */
  whenEmpty: string
  /** Lists the items of all projects, and changes nothing. `directory` is where the page was started. */
  list(env: Env, directory: string): Promise<{ items: PanelItem[]; problems: string[] }>
  /** Returns a sentence that says what has been done. */
  act(env: Env, action: Pick<PanelAction, "name" | "target">): Promise<string>
}
