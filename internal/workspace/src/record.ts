// What Perks knows about a run's workspace: one row of the ledger's table `workspaces`, from the run's start until its collection.

import type { Ledger } from "@agent-perks/ledger"
import type { Survey } from "./checkout.ts"
import type { Skeleton } from "./repository.ts"
import type { Submodule } from "./submodules.ts"

/** A run that has no folder yet. */
interface Captured {
  stage: "captured"
  run: string
  name?: undefined
  survey?: Survey
}

export interface Preparing {
  stage: "preparing"
  run: string
  /** The name of its folder. A session that goes on gets the same again, so that the paths in its history still hold. */
  name: string
  /** The checkout's root. */
  root: string
  /** The run whose branch this one continues. */
  continues?: string
}

/** A clone in which an agent may have worked. */
export interface Ready extends Omit<Preparing, "stage"> {
  stage: "ready"
  /** What the change is counted from, and where this run began. */
  base: string
  start: string
  skeleton: Skeleton
  refs: string
  copied: string[]
  submodules?: Submodule[]
  /** Whether git stores some of its files through a filter. */
  hasFilters?: boolean
  /** The message for the commit of what the agent leaves uncommitted. */
  message: string
  /** By the file system's clock. */
  readyAt: number
}

/** The work is on its branch, and only tidying is left. */
export interface Collected extends Omit<Preparing, "stage"> {
  stage: "collected"
  warnings: string[]
  isReusable: boolean
}

export type Workspace = Captured | Preparing | Ready | Collected

export function readWorkspace(ledger: Ledger, run: string): Workspace | undefined {
  const [row] = ledger.query<{ data: string }>("SELECT data FROM workspaces WHERE run = ?", run)
  return row && JSON.parse(row.data)
}

export function saveWorkspace(ledger: Ledger, workspace: Workspace): void {
  const upsert =
    "INSERT INTO workspaces VALUES (?, ?, ?) ON CONFLICT (run) DO UPDATE SET name = excluded.name, data = excluded.data"
  ledger.query(upsert, workspace.run, workspace.name, JSON.stringify(workspace))
}

export const isNameKnown = (ledger: Ledger, name: string): boolean =>
  ledger.query("SELECT 1 FROM workspaces WHERE name = ?", name).length > 0

/** The runs that still have a workspace or a captured start, oldest first. */
export const uncollectedRuns = (ledger: Ledger): string[] =>
  ledger.query<{ run: string }>("SELECT run FROM workspaces ORDER BY rowid").map(({ run }) => run)

/** The workspaces that this process has made and not yet collected, by run. These copies outlast a ledger that is lost. */
export const ownWorkspaces = new Map<string, { workspace: Preparing | Ready; release(): void }>()
