// Notes what a run starts from, at the moment when it is submitted. Every command loads this file, so it imports little.

import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Ledger } from "@agent-perks/ledger"
import { type Env, listFolder, makePrivateFolder } from "@agent-perks/system"
import { type Checkout, findCheckout, type Survey, snapshot, surveyOf } from "./checkout.ts"
import { keepsFolder, startFolder } from "./folder.ts"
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
  /** The commit whose dependencies the checkout has installed, if that is not `commit`. */
  installed?: string
}

/** Has git write its new objects to a folder of ours, so that a run which changes nothing leaves nothing in the user's repository. */
export function startObjects(env: Env, run: string, common: string): Env {
  const objects = join(startFolder(env, run), "objects")
  makePrivateFolder(join(objects, "info"))
  writeFileSync(join(objects, "info", "alternates"), `${join(common, "objects")}\n`)
  return { GIT_OBJECT_DIRECTORY: objects }
}

/** Takes back or finishes each keep that a kill has cut off, and says so. */
export async function recoverKeeps(ledger: Ledger): Promise<void> {
  if (listFolder(keepsFolder(ledger.env)).length > 0) await (await import("./keep/lock.ts")).recoverAll(ledger)
}

/** The checkout's files as a commit. `scratch` names an index, and may send the new objects elsewhere too. */
export async function startOf(
  checkout: Checkout,
  survey: Survey | undefined,
  scratch: () => Env & { GIT_INDEX_FILE: string },
): Promise<Start> {
  const { root, prefix, head, git } = checkout
  if (!survey?.changed.length || survey.unsupported) return { root, prefix, head, commit: head }
  const env = scratch()
  const files = await snapshot(checkout, survey, env)
  rmSync(env.GIT_INDEX_FILE)
  if (files === (await git(["rev-parse", `${head}^{tree}`]))) return { root, prefix, head, commit: head }
  return { root, prefix, head, commit: await commitTree(git, files, head, "Uncommitted work in the checkout", env) }
}

/** There is no start outside git, or before the first commit. Whatever happens next, `collectWorkspace` has to follow. */
export async function captureStart(
  ledger: Ledger,
  { run, directory, env, clean }: { run: string; directory: string; env: Env; clean: boolean },
): Promise<Start | undefined> {
  // A run must not start from half of a change.
  await recoverKeeps(ledger)
  const checkout = await findCheckout(directory, env)
  if (!checkout) return undefined
  const survey = clean ? undefined : await surveyOf(checkout, env)
  // An earlier try of this run may have left a workspace, whose record has to stay.
  if (!readWorkspace(ledger, run)?.name) saveWorkspace(ledger, { stage: "captured", run, survey })
  return startOf(checkout, survey, () => ({
    GIT_INDEX_FILE: join(startFolder(ledger.env, run), crypto.randomUUID()),
    ...startObjects(ledger.env, run, checkout.common),
  }))
}
