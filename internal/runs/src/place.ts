// Decides where a run works, and gives it that place.

import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import {
  type Change,
  heldRows,
  type Ledger,
  lastRunInSession,
  type Row,
  readRow,
  updateDetails,
} from "@agent-perks/ledger"
import { fileTarget, isConfigFile, withAddedSchema } from "@agent-perks/opencode"
import { moveSession } from "@agent-perks/opencode/sessions"
import { type Env, entriesOf, gitIn, headOf, messageOf, withoutGitLocation } from "@agent-perks/system"
import {
  changedFiles,
  collectWorkspace,
  prepareWorkspace,
  type ReadyWorkspace,
  recoverWorkspaces,
  type Start,
  uncollectedRuns,
} from "@agent-perks/workspace"
import { type Account, attempt } from "./account.ts"
import { RunError } from "./errors.ts"
import type { RunRequest, Verdict } from "./types.ts"

const TESTS =
  /(^|\/)(tests?|__tests__|specs?|e2e|testdata|fixtures)\/|[._-](test|spec)\.\w+$|(^|\/)(test_[^/]+|conftest\.py)$|Tests?\.\w+$/
const SCRIPT = /^\.\/.|^(bin|scripts?)\/|\.(sh|bash|py|rb|[cm]?[jt]s|ps1)$/
const RUNNER_FILES: [command: RegExp, file: RegExp][] = [
  [/\b(npm|bun|pnpm|yarn|npx)\b/, /(^|\/)(package\.json|(jest|vitest)\.config\.\w+)$/],
  [/\bmake\b/, /(^|\/)Makefile$/],
  [/\b(pytest|tox)\b/, /(^|\/)(pytest\.ini|tox\.ini|pyproject\.toml)$/],
]

/** A check proves little if the agent has changed what it runs. */
function checkWarnings(paths: string[], prompt: string): string[] {
  const check = /--check[=\s]+(.*)/s.exec(prompt)?.[1] ?? ""
  const scripts = check
    .split(/[\s"'`;&|]+/)
    .filter((word) => SCRIPT.test(word))
    .map((word) => word.replace(/^\.\//, ""))
  const touched = paths.filter(
    (path) =>
      TESTS.test(path) ||
      scripts.some((word) => `/${path}`.endsWith(`/${word}`)) ||
      RUNNER_FILES.some(([command, file]) => command.test(check) && file.test(path)),
  )
  return touched.length > 0 ? [`It also changed the tests, or what runs them: ${touched.slice(0, 10).join(", ")}`] : []
}

const isHostEdit = (path: string, before: string, after: string): boolean =>
  isConfigFile(path) && withAddedSchema(before) === after

/** Moves a run's session back to the checkout, and its work to a branch. It returns the warnings. */
async function collect(ledger: Ledger, run: string): Promise<string[]> {
  const row = attempt(() => readRow(ledger, run))
  attempt(() => row?.sessionID && row.details.workspace && moveSession(ledger.env, row.sessionID, row.directory))
  try {
    const { warnings } = await collectWorkspace(ledger, run, { isHostEdit })
    if (row?.details.stranded) updateDetails(ledger, run, { stranded: null })
    return warnings
  } catch (error) {
    attempt(() => updateDetails(ledger, run, { stranded: messageOf(error) }))
    return [messageOf(error)]
  }
}

/** Collects the workspaces of runs that were killed. */
export async function collectAbandoned(ledger: Ledger): Promise<void> {
  if (!ledger.mark("workspaces recovered"))
    for (const warning of await recoverWorkspaces(ledger)) process.stderr.write(`perks: ${warning}\n`)
  for (const run of uncollectedRuns(ledger))
    if (!heldRows(ledger).some(({ id }) => id === run)) await collect(ledger, run)
}

/** The run whose work this one goes on from: an earlier try, or the last run in its session. A job always starts afresh. */
function predecessor({ ledger, id, earlier }: Account, { sessionID, starter }: RunRequest): Row | undefined {
  if (earlier) return readRow(ledger, id)
  return sessionID && starter.kind !== "job" ? lastRunInSession(ledger, sessionID, id) : undefined
}

/** A command can commit a protected file without writing it. In a run that began from that commit, it would load outside the sandbox. */
async function refuseChangedGuards(
  root: string,
  config: PerksConfig,
  { run, change }: { run: string; change: Change },
): Promise<void> {
  if (!config.builtin(builtinWithRole("sandbox").perk).on) return
  const { findProtected } = await import("@agent-perks/builtin/protected-files")
  const paths = entriesOf(
    await gitIn(
      root,
      config.env,
    )(["diff", "--name-only", "--no-renames", "-z", change.base, `refs/heads/${change.branch}`]),
  )
  const [file] = await findProtected(
    config,
    paths.map((path) => fileTarget(path, root)),
  )
  if (!file) return
  const advice = `Read it with \`perks diff ${run}\`, and keep or discard it first.`
  throw new RunError(
    "workspace-failed",
    `The run ${run} has changed ${file}, which decides what runs outside the sandbox. ${advice}`,
  )
}

export async function enterWorkspace(
  start: Start,
  {
    account,
    options,
    config,
    signal,
  }: { account: Account; options: RunRequest; config: PerksConfig; signal: AbortSignal },
): Promise<ReadyWorkspace> {
  const { ledger, id } = account
  const { env, sessionID } = options
  // The work of a predecessor that was killed may still be in its folder.
  const from = predecessor(account, options)?.id
  if (from && uncollectedRuns(ledger).includes(from) && readRow(ledger, from)?.details.workspace)
    await collect(ledger, from)
  const { change, settled, workspace: name = id } = (from && readRow(ledger, from)?.details) || {}
  // The user may have deleted the branch by hand.
  const exists = change && (await gitIn(start.root, env)(["branch", "--list", change.branch]))
  const earlier = from && change && exists && !settled ? { run: from, change } : undefined
  if (earlier) await refuseChangedGuards(start.root, config, earlier)
  const message = `${headOf(options.summary ?? options.subject?.name ?? options.prompt, 2000)}\n\nPerks-Run: ${id}\n`
  try {
    const ready = await prepareWorkspace(ledger, {
      start,
      run: id,
      name,
      message,
      config,
      env,
      earlier,
      signal,
      clean: options.place === "clean-clone",
    })
    if (sessionID) moveSession(env, sessionID, ready.directory)
    return ready
  } catch (error) {
    const advice = "To work in the checkout itself, use --in-place, or in_place for a job or route."
    throw new RunError(
      "workspace-failed",
      `No workspace could be made, because ${messageOf(error).replace(/\.?$/, ".")} ${advice}`,
    )
  }
}

/** The options for the conversation inside a workspace. */
export function inWorkspace(options: RunRequest, { directory, hasUncommitted }: ReadyWorkspace): RunRequest {
  const uncommitted = hasUncommitted ? " Its last commit holds what the user had not committed." : ""
  const note = `You work in a clone of the user's checkout.${uncommitted} What you change here goes back to them as a branch, committed or not, except for files that git ignores.`
  const instructions = [options.instructions, note].filter(Boolean).join("\n\n")
  return { ...options, directory, instructions, env: withoutGitLocation(options.env) }
}

/** All the files of a run's change. Its row lists only the first of them. */
async function changedPaths(row: Row | undefined, env: Env): Promise<string[]> {
  const change = row?.details.change
  if (!change || change.paths.length >= change.files) return change?.paths ?? []
  return changedFiles(row.directory, env, change).then(
    ({ paths }) => paths,
    () => change.paths,
  )
}

/** Saves the work of a run whose OpenCode has ended, if it had a workspace. It returns the warnings. */
export async function leaveWorkspace(
  { ledger, id }: Account,
  { prompt, subject }: RunRequest,
  { outcome, code }: Verdict,
): Promise<string[]> {
  const warnings = await collect(ledger, id)
  const row = attempt(() => readRow(ledger, id))
  const wasChecked = outcome === "done" && code !== "answered"
  return [
    ...warnings,
    ...(wasChecked ? checkWarnings(await changedPaths(row, ledger.env), `${prompt} ${subject?.name}`) : []),
  ]
}
