// Which releases of OpenCode have passed the trial on this machine. A run on any other makes the trial first.

import { join } from "node:path"
import type { Finding, PerksConfig } from "@agent-perks/config"
import { type Release, TESTED_VERSIONS } from "@agent-perks/opencode/process"
import { type Env, folders, messageOf, openStore, type Store, untilAborted, withLock } from "@agent-perks/system"
import type { Assignment } from "../backend.ts"
import { RunError } from "../errors.ts"
import { CLAIMS, type Claim, claimsFor, makeTrial } from "./trial.ts"

/** For each version, what has held. A claim that failed is not here, so the next run tries it again. */
type Trials = { held: Record<string, Claim[]> }

/** Longer than a trial can take. */
const WAIT_MS = 300_000

const FIX = `Install a version that Perks is tested with (${TESTED_VERSIONS.join(", ")}), or upgrade Perks.`

const fileOf = (env: Env): string => join(folders(env).state, "trials.json")

const openTrials = (env: Env): Store<Trials> =>
  openStore<Trials>({
    file: fileOf(env),
    version: 1,
    empty: () => ({ held: {} }),
    parse: (stored) => ({ held: { ...(stored as Partial<Trials>).held } }),
    // A record that is lost only means one more trial.
    report: () => {},
  })

/** Makes the trial, records it, and returns the claims that failed. */
async function tryOut(release: Release, config: PerksConfig, claims: Claim[], signal: AbortSignal): Promise<Claim[]> {
  const held = await makeTrial(release, config, claims, signal)
  const { version } = release
  if (version)
    await openTrials(config.env).update((trials) => {
      trials.held[version] = [...(trials.held[version] ?? []).filter((claim) => !claims.includes(claim)), ...held]
    })
  return claims.filter((claim) => !held.includes(claim))
}

/** Rejects unless every guard that a run with these settings relies on has held on this release. */
export async function requireProven(
  release: Release,
  config: PerksConfig,
  { signal, onProgress }: Pick<Assignment, "signal" | "onProgress">,
): Promise<void> {
  const claims = claimsFor(config)
  const name = `OpenCode ${release.version ?? `at ${release.binary}`}`
  const isProven = (): boolean =>
    claims.every((claim) => openTrials(config.env).read().held[release.version ?? ""]?.includes(claim))
  async function prove(): Promise<void> {
    if (signal.aborted || isProven()) return
    onProgress({
      type: "note",
      text: `Perks has not been tested with ${name}, so a trial run comes first. It costs nothing.`,
    })
    const failed = await tryOut(release, config, claims, signal)
    if (failed.length === 0) return
    const missing = failed.map((claim) => CLAIMS[claim]).join(", or that ")
    throw new RunError("trial-failed", `On ${name}, a trial run did not show that ${missing}. ${FIX}`)
  }
  // Runs that start together wait for the first one's trial.
  if (!isProven()) await untilAborted(withLock(`${fileOf(config.env)}.running`, prove, WAIT_MS), signal)
}

/** The trial as `perks doctor` makes it: every time, and on any release. */
export async function proveGuards(release: Release, config: PerksConfig): Promise<Finding[]> {
  const claims = [...new Set<Claim>(["secrets", ...claimsFor(config)])]
  const fix = `Do not leave OpenCode ${release.version} unattended. ${FIX}`
  try {
    const failed = await tryOut(release, config, claims, new AbortController().signal)
    return claims.map((claim) =>
      failed.includes(claim)
        ? { level: "error", message: `A trial run did not show that ${CLAIMS[claim]}`, fix }
        : { level: "ok", message: `In a trial run, ${CLAIMS[claim]}` },
    )
  } catch (error) {
    return [{ level: "error", message: messageOf(error) }]
  }
}
