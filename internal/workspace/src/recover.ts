// Brings a ledger that is new, migrated or replaced into step with the folders on disk and the branches in the repositories.

import { existsSync, readFileSync, renameSync, rmSync, statSync } from "node:fs"
import { basename, join } from "node:path"
import { type Ledger, readRow, settleRow, updateDetails } from "@agent-perks/ledger"
import { isObject, messageOf } from "@agent-perks/system"
import { baseRefOf, branchOf, measure } from "./branches.ts"
import { findCheckout } from "./checkout.ts"
import { foldersWithWork, holdFolder } from "./folder.ts"
import { isNameKnown, readWorkspace, saveWorkspace, type Workspace } from "./record.ts"

const SET_ASIDE = ".set-aside-"

/** Earlier releases kept a workspace's record in its folder. This moves one into the ledger, or says why it cannot. */
function migrate(ledger: Ledger, name: string, file: string): string | undefined {
  if (!existsSync(file)) return "the ledger does not know it"
  let stored: Record<string, unknown>
  try {
    stored = { ...JSON.parse(readFileSync(file, "utf8")) }
  } catch (error) {
    return `its workspace.json cannot be read (${messageOf(error)})`
  }
  const { version, run, root, continues, base, start, skeleton, refs, copied, message } = stored
  const texts = [run, root, refs, message, continues ?? "", ...(start ? [start, base] : [])]
  if (version !== 1 || texts.some((text) => typeof text !== "string") || !isObject(skeleton) || !Array.isArray(copied))
    return "its workspace.json is incomplete"
  if (readWorkspace(ledger, run as string)?.name) return `the run ${run} has another workspace`
  // The file was last saved when the workspace was ready.
  const ready = start
    ? { stage: "ready", base, start, skeleton, refs, copied, message, readyAt: statSync(file).mtimeMs }
    : {}
  saveWorkspace(ledger, { stage: "preparing", run, name, root, continues, ...ready } as Workspace)
  return undefined
}

function recoverFolder(ledger: Ledger, folder: string): string[] {
  const [name, file] = [basename(folder), join(folder, "workspace.json")]
  // A runner that holds its folder has the record in memory.
  const release = !name.includes(SET_ASIDE) && holdFolder(ledger.env, name)
  if (!release) return []
  try {
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return []
    const problem = isNameKnown(ledger, name) ? undefined : migrate(ledger, name, file)
    const aside = `${folder}${SET_ASIDE}${Date.now()}`
    if (problem) renameSync(folder, aside)
    else rmSync(file, { force: true })
    return problem ? [`The workspace ${name} may hold a run's work, but ${problem}. It is kept as ${aside}`] : []
  } finally {
    release()
  }
}

async function recoverChanges(ledger: Ledger, directory: string): Promise<string[]> {
  // The rows are read first, so that a change which comes back meanwhile is not taken for one whose branch is gone.
  const rows = ledger
    .query<{ id: string }>("SELECT id FROM runs WHERE directory = ? AND details ->> 'settled' IS NULL", directory)
    .flatMap(({ id }) => readRow(ledger, id) ?? [])
  // A checkout that is out of reach may come back with its branches, so its changes go on waiting.
  const checkout = existsSync(directory) && (await findCheckout(directory, ledger.env))
  if (!checkout) return []
  const listing = await checkout.git([
    "for-each-ref",
    "--format=%(refname) %(objectname)",
    "refs/heads/perks/",
    "refs/perks/",
  ])
  const refs = new Map(listing.split("\n").map((line) => line.split(" ") as [string, string]))
  for (const { id, details, record } of rows) {
    const branch = branchOf(id)
    const [tip, base] = [refs.get(`refs/heads/${branch}`), refs.get(baseRefOf(id))]
    if (!tip && (details.change || record?.change)) {
      settleRow(ledger, id, "kept, discarded or continued")
    } else if (tip && base && !details.change) {
      const others = [...refs.keys()].flatMap((ref) =>
        ref.startsWith(`refs/heads/${branch}-`) ? ref.slice("refs/heads/".length) : [],
      )
      const change = { branch, base, tip, others, ...(await measure(checkout.git, base, tip)) }
      updateDetails(ledger, id, { change, workspace: details.workspace ?? id })
    }
  }
  return [...refs.keys()]
    .filter((ref) => ref === baseRefOf(basename(ref)) && refs.has(`refs/heads/${branchOf(basename(ref))}`))
    .filter((ref) => !readRow(ledger, basename(ref)))
    .map((ref) => `${checkout.root} has the branch ${branchOf(basename(ref))}, of a run that the ledger does not know.`)
}

/** Call this once the ledger has its rows. It deletes no work, and returns warnings for a person. */
export async function recoverWorkspaces(ledger: Ledger): Promise<string[]> {
  const warnings = foldersWithWork(ledger.env).flatMap((folder) => recoverFolder(ledger, folder))
  for (const { directory } of ledger.query<{ directory: string }>("SELECT DISTINCT directory FROM runs")) {
    const failed = (error: unknown): string[] => [`Cannot look for changes in ${directory}: ${messageOf(error)}`]
    warnings.push(...(await recoverChanges(ledger, directory).catch(failed)))
  }
  ledger.setMark("workspaces recovered", 1)
  return [...new Set(warnings)]
}
