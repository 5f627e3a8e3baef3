// The third stage: the place where the agent works.

import { type Allowance, NO_SANDBOX } from "@agent-perks/builtin"
import { builtinWithRole, type PerksConfig } from "@agent-perks/config"
import { type Change, type Row, readRow, titleOf } from "@agent-perks/ledger"
import { fileTarget } from "@agent-perks/opencode"
import { type Env, entriesOf, type Git, gitIn, messageOf, withoutGitLocation } from "@agent-perks/system"
import { type CloneRequest, commitMessage, prepareWorkspace } from "@agent-perks/workspace"
import type { Start } from "@agent-perks/workspace/start"
import { loadRunConfig } from "./admit.ts"
import { loadBackend } from "./backend.ts"
import { RunError } from "./errors.ts"
import type { Run } from "./run.ts"
import type { RunRequest } from "./types.ts"

export interface Place {
  /** The run's request, as it holds there. */
  request: RunRequest
  config: PerksConfig
  /** Set for a clone: the user's own checkout, and the project's folder in it. */
  checkout?: Allowance["checkout"]
}

/** A command can commit a protected file without writing it. In a run that began from that commit, it would load outside the sandbox. */
export async function changedGuard(
  git: Git,
  root: string,
  config: PerksConfig,
  { run, change }: { run: string; change: Change },
): Promise<string | undefined> {
  if (!config.builtin(builtinWithRole("sandbox").perk).on) return undefined
  const { findProtected } = await import("@agent-perks/builtin/protected-files")
  const paths = entriesOf(
    await git(["diff", "--name-only", "--no-renames", "-z", change.base, `refs/heads/${change.branch}`]),
  )
  const [file] = await findProtected(
    config,
    paths.map((path) => fileTarget(path, root)),
  )
  const advice = `Read it with \`perks diff ${run}\`, and keep or discard it first.`
  return file && `The run ${run} has changed ${file}, which decides what runs outside the sandbox. ${advice}`
}

/** The variables of a run's OpenCode and of the commands in its clone. */
export function confinedEnvOf({ env, confinedEnv = {} }: Pick<RunRequest, "env" | "confinedEnv">): Env {
  return {
    ...env,
    ...Object.fromEntries(Object.entries(confinedEnv).map(([name, value]) => [name, value ?? undefined])),
  }
}

export function cloneRequest({ request, signal }: Run, config: PerksConfig, start: Start): CloneRequest {
  const confined = { ...config, env: confinedEnvOf({ ...request, env: config.env }) }
  return { start, config: confined, env: request.env, clean: request.place === "clean-clone", signal }
}

export function noWorkspace(error: Error & { code?: string }): never {
  if (error instanceof RunError) throw error
  if (error.code === NO_SANDBOX) throw new RunError("load-failed", error)
  const advice = "To work in the checkout itself, use --in-place, or in_place for a job or route."
  const reason = `No workspace could be made, because ${messageOf(error).replace(/\.?$/, ".")} ${advice}`
  throw new RunError("workspace-failed", reason)
}

export const predecessorOf = ({ ledger, row }: Run): Row | undefined =>
  readRow(ledger, readRow(ledger, row.id)?.details.from ?? "")

/** The waiting change that a run builds on, if there is one. */
export async function earlierWork(
  run: Run,
  { root }: Start,
): Promise<{ run: string; change: Change; base: string; tip: string } | undefined> {
  const from = predecessorOf(run)
  const { change, settled, stranded } = from?.details ?? {}
  if (stranded) throw new RunError("workspace-failed", `It would begin without the work of ${from?.id}. ${stranded}`)
  if (!from || !change || settled) return undefined
  // The user may have deleted the branch by hand.
  const asked = ["rev-parse", "--verify", "--quiet", `refs/heads/${change.branch}`]
  const tip = await gitIn(root, run.request.env)(asked, { accept: [1] })
  const moved = from.id === run.row.id ? undefined : run.moved
  return tip ? { run: from.id, change, base: moved?.base ?? change.base, tip: moved?.tip ?? tip } : undefined
}

export const messageFor = ({ row }: Run): string => commitMessage(row.details.summary ?? titleOf(row), row.id)

export async function prepare(run: Run, config: PerksConfig, start: Start | undefined): Promise<Place> {
  const { ledger, request, row } = run
  const { env, sessionID } = request
  if (!start) return { request: { ...request, directory: config.directory }, config }
  const { settled, workspace: name = row.id } = predecessorOf(run)?.details ?? {}
  const earlier = await earlierWork(run, start)
  const refusal = earlier && (await changedGuard(gitIn(start.root, env), start.root, config, earlier))
  if (refusal) throw new RunError("workspace-failed", refusal)

  const wanted = { ...cloneRequest(run, config, start), run: row.id, name, message: messageFor(run), earlier }
  const { directory, hasUncommitted, leftOut, warnings } = await prepareWorkspace(ledger, wanted).catch(noWorkspace)
  for (const text of warnings) run.report({ type: "warning", text })
  if (sessionID) (await loadBackend(env)).moveSession(env, sessionID, directory)

  const uncommitted = hasUncommitted ? " Its last commit holds what the user had not committed." : ""
  const dropped = settled === "discarded" ? " The user has discarded your earlier changes, so they are not here." : ""
  const note = `You work in a clone of the user's checkout.${uncommitted}${dropped} What you change here goes back to them as a branch, committed or not, except for files that git ignores.`
  const lacking =
    leftOut.length > 0 &&
    `The clone lacks these, which git ignores: ${leftOut.slice(0, 10).join(", ")}. If you need one and cannot build it, stop, and ask the user to list it in .worktreeinclude.`
  const instructions = [request.instructions, note, lacking].filter(Boolean).join("\n\n")
  const inClone = { ...request, directory, instructions, env: withoutGitLocation(env) }
  const checkout = { root: start.root, directory: config.directory, head: hasUncommitted ? start.head : undefined }
  return { request: inClone, config: await loadRunConfig(inClone, directory), checkout }
}
