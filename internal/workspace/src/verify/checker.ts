// Runs a check on a commit, in a fresh workspace and the sandbox. Verification and `keep` both go through this.

import { existsSync } from "node:fs"
import { join } from "node:path"
import { type CheckResult, runCheck, runContext, workspaceSettings } from "@agent-perks/builtin"
import { builtinWithRole } from "@agent-perks/config"
import type { CheckRun } from "@agent-perks/ledger"
import { type Git, gitIn } from "@agent-perks/system"
import { type ClonePlan, type CloneRequest, fillClone, planClone, runSetup, SetupError, shellIn } from "../clone.ts"
import { createFolder, holdFolder, pathsOf, retireFolder, startFolder } from "../folder.ts"
import type { Preparing } from "../record.ts"
import { changedEntries } from "../trees.ts"
import { countTests } from "./counts.ts"
import { changedDependencies, install } from "./install.ts"
import { fingerprintOf, type Remembered, withMemory } from "./memory.ts"
import { findObstacle, ObstacleError } from "./obstacles.ts"

/** A failure may come from outside the tree, as from a database that was down, so it is not believed for long. */
const FAILURE_KEPT_MS = 12 * 3_600_000

export interface CheckerRequest extends CloneRequest {
  /** The run whose uncommitted start the commits may build on. */
  run: string
  command: string
  /** The plan of the run's earlier checker, which saves a look at every file of the checkout. */
  plan?: ClonePlan
  /** What the run saw of the checkout when it was submitted, which saves the same. */
  survey?: ClonePlan["survey"]
  /** Called when a check really starts, and not when its result is remembered. */
  onStart?(on: CheckRun["on"]): void
}

export interface CheckOptions {
  /** Runs a failed check a second time. */
  rerun?: boolean
  /** A failure from before this time is not believed. */
  since?: number
  /** Throws an `ObstacleError` if the check fails for want of something that the checkout has. */
  diagnose?: boolean
  /** Stops the check sooner than `workspace.check_minutes` would. It has then failed. */
  limitMs?: number
}

export interface Checker extends AsyncDisposable {
  /** Git in the user's repository. It also sees the start of the run. */
  git: Git
  request: CheckerRequest
  plan: ClonePlan
  check(on: CheckRun["on"], commit: string, options?: CheckOptions): Promise<CheckRun>
}

/** All but the tree that can change a check's result, as far as we can know it. */
async function conditionsOf({ config, start, command }: CheckerRequest, plan: ClonePlan): Promise<unknown[]> {
  const { perk } = builtinWithRole("sandbox")
  const submodules = [...plan.users].map(([, { checkout, survey }]) => [
    checkout.head,
    fingerprintOf(checkout.root, survey.changed),
  ])
  return [
    [start.root, start.prefix, command, (await workspaceSettings(config)).setup, config.env.PATH],
    [
      config.builtin(perk),
      config.layers.map(({ data }) => data[perk]),
      runContext(config.env).starter?.kind === "route",
    ],
    [fingerprintOf(start.root, plan.copied), submodules],
  ]
}

/** The workspace is made at the first check that has to run, and is given up when the checker is disposed of. */
export async function openChecker(request: CheckerRequest): Promise<Checker> {
  const { run, command, start, env, signal } = request
  const plan = request.plan ?? (await planClone(request, request.survey))
  const conditions = await conditionsOf(request, plan)
  const objects = join(startFolder(env, run), "objects")
  const git = gitIn(start.root, env, { env: existsSync(objects) ? { GIT_ALTERNATE_OBJECT_DIRECTORIES: objects } : {} })
  const name = `check-${crypto.randomUUID()}`
  const workspace: Preparing = { stage: "preparing", run, name, root: start.root }
  const { tree: clone } = pathsOf(env, workspace)
  let release: (() => void) | undefined

  async function runOn(commit: string, { diagnose, limitMs }: CheckOptions): Promise<CheckResult> {
    let wasUsed = true
    if (!release) {
      release = holdFolder(env, name)
      wasUsed = createFolder(env, workspace)
    }
    const { directory } = await fillClone(env, workspace, plan, { commit, prefix: start.prefix, wasUsed })
    const shell = shellIn(request, directory)
    const changed = await changedDependencies(git, await changedEntries(git, start.installed ?? start.commit, commit))
    const notInstalled = await install(shell, clone, changed, signal)
    const { check_minutes } = await workspaceSettings(shell.config)
    await runSetup(shell, AbortSignal.any([signal, AbortSignal.timeout(check_minutes * 60_000)]))
    const limit = limitMs ? AbortSignal.any([signal, AbortSignal.timeout(limitMs)]) : signal
    const result = await runCheck(command, shell.config, shell.run, limit)
    signal.throwIfAborted()
    const obstacle = diagnose && !result.passed && (await findObstacle(command, result, { ...plan, shell, clone }))
    if (obstacle) throw new ObstacleError(obstacle, result)
    return result.passed ? result : { ...result, output: result.output + notInstalled }
  }

  async function attempt(commit: string, tree: string, options: CheckOptions): Promise<Remembered> {
    const began = performance.now()
    const { passed, summary, output, wholeOutput, timedOut } = await runOn(commit, options).catch((error) => {
      // A change can break the setup as well as the tests.
      if (options.diagnose || !(error instanceof SetupError) || signal.aborted) throw error
      const summary = "workspace.setup failed"
      return { passed: false, summary, output: error.message, wholeOutput: "", timedOut: false }
    })
    const durationMs = Math.round(performance.now() - began)
    const counts = countTests(wholeOutput)
    // A check that has used up its time is not given that time again.
    return { passed, summary, output, tree, durationMs, counts, at: Date.now(), confirmed: timedOut }
  }

  async function check(on: CheckRun["on"], commit: string, options: CheckOptions = {}): Promise<CheckRun> {
    const { rerun, since = Date.now() - FAILURE_KEPT_MS } = options
    const tree = await git(["rev-parse", `${commit}^{tree}`])
    return withMemory(env, [tree, conditions], signal, async (known, remember) => {
      const isBelieved = known && (known.passed || known.at >= since)
      if (!isBelieved) request.onStart?.(on)
      let result = isBelieved ? known : await attempt(commit, tree, options)
      if (rerun && !result.passed && !result.confirmed) {
        const second = await attempt(commit, tree, { limitMs: options.limitMs })
        result = second.passed ? { ...second, flaky: true } : { ...second, confirmed: true }
      }
      if (result !== known) remember(result)
      const { at: _at, confirmed: _confirmed, ...fields } = result
      return { on, ...fields, ...(result === known && { remembered: true }) }
    })
  }

  return {
    git,
    request,
    plan,
    check,
    async [Symbol.asyncDispose]() {
      if (release) await retireFolder(env, workspace, true).finally(release)
    },
  }
}
