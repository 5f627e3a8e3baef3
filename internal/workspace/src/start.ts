// Notes what a run starts from, at the moment when it is submitted. Every command loads this file, so it imports little.

import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Ledger } from "@agent-perks/ledger"
import { type Env, makePrivateFolder } from "@agent-perks/system"
import { findCheckout, snapshot, surveyOf } from "./checkout.ts"
import { startFolder } from "./folder.ts"
import { readWorkspace, saveWorkspace } from "./record.ts"
import { commitTree } from "./trees.ts"

export { rootOf } from "./checkout.ts"
export { uncollectedRuns } from "./record.ts"

export interface Start {
  root: string
  /** The project's folder, from the root. */
  prefix: string
  head: string
  /** `head`, or a commit on top of it with the uncommitted work. That commit lasts until the run is collected. */
  commit: string
}

/** There is no start outside git, or before the first commit. Whatever happens next, `collectWorkspace` has to follow. */
export async function captureStart(
  ledger: Ledger,
  { run, directory, env, clean }: { run: string; directory: string; env: Env; clean: boolean },
): Promise<Start | undefined> {
  const checkout = await findCheckout(directory, env)
  if (!checkout) return undefined
  const { root, prefix, head, common, git } = checkout
  const survey = clean ? undefined : await surveyOf(checkout, env)
  // An earlier try of this run may have left a workspace, whose record has to stay.
  if (!readWorkspace(ledger, run)?.name) saveWorkspace(ledger, { stage: "captured", run, survey })
  if (!survey?.changed.length || survey.unsupported) return { root, prefix, head, commit: head }

  // The new objects go into a folder of ours, so that a run which changes nothing leaves nothing in the user's repository.
  const folder = startFolder(ledger.env, run)
  const scratch = { GIT_INDEX_FILE: join(folder, crypto.randomUUID()), GIT_OBJECT_DIRECTORY: join(folder, "objects") }
  makePrivateFolder(folder)
  mkdirSync(join(folder, "objects", "info"), { recursive: true })
  writeFileSync(join(folder, "objects", "info", "alternates"), `${join(common, "objects")}\n`)
  const files = await snapshot(checkout, survey.changed, scratch)
  rmSync(scratch.GIT_INDEX_FILE)
  const commit = await commitTree(git, files, head, "Uncommitted work in the checkout", scratch)
  return { root, prefix, head, commit }
}
