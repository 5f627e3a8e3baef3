import { existsSync } from "node:fs"
import { dirname } from "node:path"
import { type Ledger, openLedger, updateDetails } from "@agent-perks/ledger"
import { type CloneRequest, fileTime, fillClone, leadsOut, planClone, pointAt, runSetup, shellIn } from "./clone.ts"
import { stageAll } from "./commits.ts"
import { instructionsOutside, leftOut } from "./copies.ts"
import { createFolder, gitInClone, holdFolder, pathsOf } from "./folder.ts"
import { isNameKnown, ownWorkspaces, type Preparing, type Ready, readWorkspace, saveWorkspace } from "./record.ts"
import { changedEntries, commitTree } from "./trees.ts"
import { changedDependencies, install } from "./verify/install.ts"

export interface WorkspaceRequest extends CloneRequest, Pick<Ready, "run" | "message"> {
  /** The folder that is wanted. If it is taken, the workspace gets another. */
  name: string
}

export interface ReadyWorkspace {
  /** The project's folder in the clone. */
  directory: string
  /** Whether its first commit holds uncommitted work of the user's. */
  hasUncommitted: boolean
  /** What git ignores and the clone lacks, as far as a build might need it. */
  leftOut: string[]
  warnings: string[]
}

/** Takes a free folder's name for a run. This process holds that name until it collects the workspace, or ends. */
function claim(ledger: Ledger, wanted: Preparing): { workspace: Preparing | Ready; release(): void } {
  const { run, name } = wanted
  const isTaken = isNameKnown(ledger, name) || existsSync(pathsOf(ledger.env, wanted).folder)
  const release = !isTaken && holdFolder(ledger.env, name)
  if (!release) return claim(ledger, { ...wanted, name: `${run}-${crypto.randomUUID().slice(0, 8)}` })
  const own = { workspace: wanted, release }
  ownWorkspaces.set(run, own)
  saveWorkspace(ledger, wanted)
  updateDetails(ledger, run, { workspace: name })
  return own
}

/** Gives a run a clone of its own. Whatever happens next, `collectWorkspace` has to follow. */
export async function prepareWorkspace(ledger: Ledger, request: WorkspaceRequest): Promise<ReadyWorkspace> {
  const { run, name, message, clean, earlier, signal } = request
  const { root, prefix, head, commit } = request.start
  const { env } = ledger
  const stored = readWorkspace(ledger, run)
  if (stored && stored.stage !== "captured")
    throw new Error(`the work of an earlier try is still in ${pathsOf(env, stored).tree}`)
  // A run that goes on from another needs to know which settings have changed by now.
  const plan = await planClone(request, clean || earlier ? undefined : stored?.survey)
  const { survey, skeleton, refs, copied, ignored } = plan
  const first = earlier?.tip ?? commit

  const workspace: Preparing = { stage: "preparing", run, name, root, continues: earlier?.run }
  const own = claim(ledger, workspace)
  workspace.name = own.workspace.name
  const { folder, tree } = pathsOf(env, workspace)
  const wasUsed = createFolder(env, workspace)
  const { directory, submodules } = await fillClone(env, workspace, plan, { commit: first, prefix, wasUsed })
  signal.throwIfAborted()
  const skipped = copied.filter((path) => leadsOut(tree, dirname(path)))
  let start = first
  const [git, shell] = [gitInClone(env, workspace), shellIn(request, directory)]
  // An earlier task of a backlog may have added a dependency, which the copies from the checkout lack.
  const { installed = first } = request.start
  const declared =
    installed === first ? [] : await changedDependencies(git, await changedEntries(git, installed, first))
  const notInstalled = await install(shell, tree, declared, signal)
  if ((await runSetup(shell, signal)) || declared.length > 0) {
    // What those commands have changed is not the agent's doing.
    const files = await stageAll(git, copied, first, tree)
    if (files !== (await git(["rev-parse", `${first}^{tree}`])))
      start = await commitTree(git, files, first, "Set up the workspace")
    pointAt(env, workspace, start)
  }
  own.workspace = {
    ...workspace,
    stage: "ready",
    skeleton,
    refs,
    copied,
    message,
    start,
    base: earlier?.base ?? start,
    submodules,
    hasFilters: survey.hasFilters,
    readyAt: fileTime(folder),
  }
  saveWorkspace(openLedger(env), own.workspace)
  const warnings = [
    ...(notInstalled ? [`The dependencies of ${declared.join(", ")} could not be installed in the workspace.`] : []),
    ...survey.nested.map((path) => `${path} is a repository of its own, so the workspace does not have it.`),
    ...instructionsOutside(request.config, plan.checkout.root).map(
      (path) =>
        `The agent did not get the instructions ${path}, which lie outside the repository. Name them by an absolute path.`,
    ),
    ...skipped.map((path) => `${path} was not copied, since its folder is a link out of the workspace.`),
  ]
  return { directory, hasUncommitted: !earlier && commit !== head, leftOut: leftOut(ignored, copied), warnings }
}
