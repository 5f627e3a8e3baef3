import { rmSync } from "node:fs"
import { createInterface } from "node:readline"
import { BUILTINS, loadConfig } from "@agent-perks/config"
import { hasLedger } from "@agent-perks/ledger"
import { columns, type Env, messageOf } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { activeRuns, currentLedger } from "../runs/status.ts"
import { type Stored, storedData, unsavedWork } from "../uninstall/data.ts"
import { configFiles, initialisedProjects, removeEntries } from "../uninstall/entries.ts"

interface Removed {
  done: string[]
  problems: string[]
}

interface Uninstalled extends Removed {
  deleted: Stored[]
  kept: Stored[]
}

/** The projects in which work has run. It throws while any is still running. */
async function projectsOfRuns(env: Env): Promise<string[]> {
  if (!hasLedger(env)) return []
  const ledger = await currentLedger(env)
  if (activeRuns(ledger).length > 0) throw new Error("Runs are still going. Wait for them, or run: perks stop --all")
  return ledger.query<{ directory: string }>("SELECT DISTINCT directory FROM runs").map(({ directory }) => directory)
}

async function removeAll(env: Env, directory: string): Promise<Removed> {
  const projects = [directory, ...initialisedProjects(env).read().directories, ...(await projectsOfRuns(env))]
  const config = await loadConfig({ directory, env }).catch(() => undefined)
  const [done, problems]: [string[], string[]] = [[], []]
  // The timers go first, so that no job starts while the rest is taken apart.
  for (const { module } of BUILTINS.filter(({ hasUninstall }) => hasUninstall)) {
    const { uninstall }: { uninstall(env: Env): Promise<Removed> } = await import(`${module}/uninstall`)
    const removed = await uninstall(env)
    done.push(...removed.done)
    problems.push(...removed.problems)
  }
  for (const file of configFiles(env, projects)) {
    try {
      done.push(...removeEntries(file, env).map((spec) => `Removed ${spec} from ${file}.`))
    } catch (error) {
      problems.push(`${file} may still list Perks: ${messageOf(error)}`)
    }
  }
  for (const { perk, guard } of BUILTINS) if (guard && config?.builtin(perk).on) done.push(guard.whenOff)
  return { done, problems }
}

const table = (data: Stored[]): string => columns(data.map(({ path, holds }) => ["", path, holds]))

/** The end of the input counts as no. */
async function confirm(data: Stored[]): Promise<boolean> {
  process.stderr.write(`This deletes, for good:\n${table(data)}\nNo branch is deleted. Go on? [y/N] `)
  for await (const line of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(line.trim())
  return false
}

function toText({ done, problems, deleted, kept }: Uninstalled): string {
  return [
    done.join("\n") || "No entry or timer of Perks was found.",
    deleted.length > 0 && `Deleted:\n${table(deleted)}`,
    kept.length > 0 && `This data stays${deleted.length > 0 ? "" : ", unless you add --purge"}:\n${table(kept)}`,
    "Your tfcode.json files, your own plugins and the branches of runs always stay.",
    problems.length > 0 && `Not done:\n${problems.join("\n")}`,
    "Run this in any other project that lists Perks. Then restart OpenCode, stop any service of Perks, and run: bun remove -g perks",
  ]
    .filter(Boolean)
    .join("\n\n")
}

export function command(): Command {
  return new Command()
    .option("--purge", "also delete the stored data, after listing it and asking")
    .option("-y, --yes", "do not ask")
    .option("--json", "print JSON")
    .action(async ({ purge, yes, json }: { purge?: boolean; yes?: boolean; json?: boolean }) => {
      refuseIfUnattended("uninstall Perks")
      const { env } = process
      const { done, problems } = await removeAll(env, process.cwd())
      const data = storedData(env)
      const unsaved = unsavedWork(env).map((path) => ({
        path,
        holds: "a run's work that has no branch; delete it yourself",
      }))
      // The data says which timers and projects there are, so a second try needs it.
      if (purge && problems.length > 0) problems.push("Nothing was purged. Fix that, and run this again.")
      const agreed = purge && problems.length === 0 && data.length > 0 && (yes || (await confirm(data)))
      const deleted = agreed ? data : []
      for (const { path } of deleted) rmSync(path, { recursive: true, force: true, maxRetries: 2 })
      if (problems.length > 0) process.exitCode = 1
      print({ done, problems, deleted, kept: [...(agreed ? [] : data), ...unsaved] }, json, toText)
    })
}
