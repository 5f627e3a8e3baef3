// What a builtin shows on the page of `perks ui`. It gives plain data, and the page decides how that looks.

import type { Outcome, Row } from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"

export interface PanelAction {
  /** The builtin's `act` gets these two back. */
  name: string
  target: string
  label: string
  /** What the user is asked first, as when it pays for a new run. */
  question?: string
}

/** One thing that an item has done, or has still to do. */
export interface PanelEvent {
  at: number
  /** The state, where there is no outcome yet. */
  outcome: Outcome | "queued" | "running"
  text: string
  /** Why it has failed, or waits. */
  reason?: string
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
  /** What can be done to a row of the ledger, wherever that is listed. */
  actionsOn?(env: Env, row: Pick<Row, "kind" | "name" | "ref" | "directory">): PanelAction[]
  /** Returns a sentence that says what has been done. */
  act(env: Env, action: Pick<PanelAction, "name" | "target">): Promise<string>
}

/** What a builtin knows of work that has no row in the ledger. */
export interface Status {
  /** What waits in its queue, as a sentence. */
  queued?: string
  /** What should have run and has not. Each `id` is that of its item on the panel. */
  overdue?: Record<"id" | "title" | "directory" | "text" | "command", string>[]
}

/** The `/status` subpath of a builtin that declares `hasStatus`. Every report loads it, so it has to be light. */
export interface StatusModule {
  /** With `onlyQueued`, the caller has no use for `overdue`, which takes longer to find. */
  status(env: Env, options?: { onlyQueued?: boolean }): Promise<Status>
}
