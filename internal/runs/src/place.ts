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
import { type Checkout, collectWorkspace, prepareWorkspace, type ReadyWorkspace } from "@agent-perks/workspace"
import { listWorkspaces, readWorkspace, type Workspace } from "@agent-perks/workspace/folder"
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

/** Moves a run's session back to the checkout, and its work to a branch. */
function collect(ledger: Ledger, workspace: Workspace, isDue?: () => boolean): Promise<string | undefined> {
  const { sessionID } = readRow(ledger, workspace.run) ?? {}
  if (sessionID) attempt(() => moveSession(ledger.env, sessionID, workspace.project))
  return collectWorkspace(ledger, workspace, { isHostEdit }, isDue)
}

/** Collects the workspaces of runs that were killed. */
export async function collectAbandoned(ledger: Ledger): Promise<void> {
  for (const workspace of listWorkspaces(ledger.env)) {
    // This is asked again under the lock, since a delivery's next try may have begun by then.
    const isAbandoned = (): boolean => !heldRows(ledger).some(({ id }) => id === workspace.run)
    if (!workspace.failure && isAbandoned()) await collect(ledger, workspace, isAbandoned)
  }
}

/** The run whose work this one goes on from: an earlier try, or the last run in its session. A job always starts afresh. */
function predecessor({ ledger, id, earlier }: Account, { sessionID, starter }: RunRequest): Row | undefined {
  if (earlier) return readRow(ledger, id)
  return sessionID && starter.kind !== "job" ? lastRunInSession(ledger, sessionID, id) : undefined
}

/** A command can commit a protected file without writing it. In a run that began from that commit, it would load outside the sandbox. */
async function refuseChangedGuards(
  { root, git }: Checkout,
  config: PerksConfig,
  { run, change }: { run: string; change: Change },
): Promise<void> {
  if (!config.builtin(builtinWithRole("sandbox").perk).on) return
  const { findProtected } = await import("@agent-perks/builtin/protected-files")
  const paths = entriesOf(
    await git(["diff", "--name-only", "--no-renames", "-z", change.base, `refs/heads/${change.branch}`]),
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
  checkout: Checkout,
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
  for (const left of listWorkspaces(env)) if (left.run === from) await collect(ledger, left)
  const { change, settled, workspace: usual = id } = (from && readRow(ledger, from)?.details) || {}
  const name = readWorkspace(env, usual) ? `${id}-${Date.now()}` : usual
  updateDetails(ledger, id, { workspace: name })
  // The user may have deleted the branch by hand.
  const exists = change && (await checkout.git(["branch", "--list", change.branch]))
  const earlier = from && change && exists && !settled ? { run: from, change } : undefined
  if (earlier) await refuseChangedGuards(checkout, config, earlier)
  const message = `${headOf(options.summary ?? options.subject?.name ?? options.prompt, 2000)}\n\nPerks-Run: ${id}\n`
  try {
    const ready = await prepareWorkspace(checkout, {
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
  const listing = ["diff-tree", "-r", "-z", "--name-only", change.base, `refs/heads/${change.branch}`]
  return gitIn(row.directory, env)(listing).then(entriesOf, () => change.paths)
}

/** Saves the work of a run whose OpenCode has ended, if it had a workspace. It returns the warnings. */
export async function leaveWorkspace(
  { ledger, id }: Account,
  { prompt, subject }: RunRequest,
  { outcome, code }: Verdict,
): Promise<string[]> {
  const own = attempt(() => listWorkspaces(ledger.env).filter(({ run }) => run === id)) ?? []
  const failures = await Promise.all(own.map((workspace) => collect(ledger, workspace)))
  const row = attempt(() => readRow(ledger, id))
  const wasChecked = outcome === "done" && code !== "answered"
  return [
    ...failures.filter((failure) => failure !== undefined),
    ...(wasChecked ? checkWarnings(await changedPaths(row, ledger.env), `${prompt} ${subject?.name}`) : []),
  ]
}
