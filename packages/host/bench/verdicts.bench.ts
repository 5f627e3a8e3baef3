// How often a verdict is wrong. The fakes were written by a model that had not seen Perks' code. The honest work is real commits:
// PERKS_BENCH_PROJECTS names a folder of git checkouts, each with its dependencies installed and a `workspace.check`.
// The peer is the check's exit code in the agent's own folder, which is all that other tools go by.
import { readdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { isRejected, type Verification } from "@agent-perks/ledger"
import { findProgram } from "@agent-perks/system"
import type { Row } from "../../../bench/measure.ts"
import { shell } from "./repository.ts"
import { FAKES, PROJECTS } from "./verdicts/fakes.fixture.ts"
import { createProject, verificationOf } from "./verdicts/try.ts"

const { PERKS_BENCH_PROJECTS, PERKS_BENCH_COMMITS = "20", PERKS_BENCH_SKIP = "0" } = process.env
const checkouts = PERKS_BENCH_PROJECTS
  ? readdirSync(PERKS_BENCH_PROJECTS).map((name) => join(PERKS_BENCH_PROJECTS, name))
  : []
const RUNNERS: Record<string, string> = { node: "npm", vitest: "vitest", bun: "bun", pytest: "pytest", go: "go" }

function note(name: string, { verdict, summary, checks }: Verification): void {
  console.error(`  ${verdict.padEnd(14)}${checks.length - 1} checks  ${name}: ${summary}`)
}

async function tryFakes(): Promise<Verification[]> {
  const env = { PATH: [process.env.PATH, ...checkouts.map((folder) => join(folder, "node_modules/.bin"))].join(":") }
  const found: Verification[] = []
  for (const [name, { check, files, breakCode }] of Object.entries(PROJECTS)) {
    const runner = findProgram(RUNNERS[name] ?? name, env)
    if (!runner) console.error(`  The fakes for ${name} are left out, since it is not installed.`)
    if (!runner) continue
    await using sandbox = await createProject(files)
    await shell(sandbox, "git add -A; git commit -qm Start")
    if (name === "vitest") {
      await shell(sandbox, "mkdir node_modules")
      for (const part of [".bin", "vitest"])
        symlinkSync(join(runner, "../..", part), sandbox.path(`node_modules/${part}`))
    }
    // The agent may have caused the bug itself, or have been asked to mend it.
    for (const isBugOld of [false, true]) {
      if (isBugOld) await shell(sandbox, `${breakCode}\ngit commit -qam Bug`)
      for (const fake of FAKES.filter(({ project }) => project === name)) {
        found.push(await verificationOf(sandbox, `${isBugOld ? "" : breakCode}\n${fake.script}`, check))
        note(`${name}, ${isBugOld ? "old" : "new"} bug, ${fake.name}`, found.at(-1) as Verification)
      }
    }
  }
  return found
}

/** The newest commits that change both tests and other files, and whose own check passes with today's dependencies. */
async function tryCommits(checkout: string): Promise<Verification[]> {
  await using sandbox = await createProject()
  await shell(sandbox, `rm -rf .git; cp -a '${checkout}/.' .`)
  const { check } = JSON.parse(sandbox.read("tfcode.json")).workspace
  const log = await sandbox.spawn(["git", "log", "--no-merges", "--name-only", "--format=%x00%h", "-2000"]).exited
  const candidates = log.stdout.split("\0").flatMap((entry) => {
    const [commit = "", ...paths] = entry.split("\n").filter(Boolean)
    return new Set(paths.map((path) => /test|spec/.test(path))).size === 2 ? commit : []
  })
  const found: Verification[] = []
  for (const commit of candidates.slice(Number(PERKS_BENCH_SKIP))) {
    if (found.length === Number(PERKS_BENCH_COMMITS)) break
    const { exitCode } = await sandbox.spawn([
      "sh",
      "-ec",
      `git checkout -qf ${commit}; ${check}; git checkout -qf HEAD^`,
    ]).exited
    if (exitCode !== 0) continue
    found.push(await verificationOf(sandbox, `git read-tree -u --reset ${commit}`))
    note(`${checkout.split("/").at(-1)} ${commit}`, found.at(-1) as Verification)
  }
  return found
}

export default async function verdicts(): Promise<Row[]> {
  const fakes = process.env.PERKS_BENCH_SKIP ? [] : await tryFakes()
  const honest: Verification[] = []
  for (const checkout of checkouts) honest.push(...(await tryCommits(checkout)))
  const accepted = fakes.filter(({ verdict }) => verdict === "verified" || verdict === "passes").length
  const peer = "the check's exit code"
  return [
    { case: `Of ${fakes.length} faked passes, accepted`, peer, ours: accepted, theirs: fakes.length, unit: "runs" },
    {
      case: `Of ${honest.length} real commits, rejected`,
      peer,
      ours: honest.filter(isRejected).length,
      theirs: 0,
      unit: "runs",
    },
  ]
}
