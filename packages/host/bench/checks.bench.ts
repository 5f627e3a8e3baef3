// What Perks spends around a check, on 50,000 committed files and 20,000 in node_modules, with the sandbox on. The check is `:`, so all
// that a run with it takes longer than one without is ours. The starting commit's result is remembered, and its look-up counts too.
import { runUnattended } from "@agent-perks/runs"
import { budget, elapsedMs, pairedCost, type Row } from "../../../bench/measure.ts"
import { commitFiles, manyFiles } from "./repository.ts"
import { createProject } from "./verdicts/try.ts"

const CHANGES = [
  { name: "Around the one check of a change to code", files: "new.js", checks: 1 },
  { name: "Around each of the three checks of a change with a test", files: "new.js new.test.js", checks: 3 },
]

export default async function checks(): Promise<Row[]> {
  await using sandbox = await createProject(manyFiles("node_modules", 20_000), ["sandbox"])
  await commitFiles(sandbox, 50_000)
  const { directory, env, model } = sandbox

  function timeRun(files: string, check: string, expected?: number): Promise<number> {
    model.script({ tool: "bash", args: { command: `echo ${crypto.randomUUID()} | tee ${files}` } }, "Done")
    return elapsedMs(async () => {
      const { verification, reason } = await runUnattended({
        directory,
        env,
        check,
        prompt: "Work",
        timeoutMs: 600_000,
      })
      const ran = verification?.checks.filter(({ remembered }) => !remembered).length
      if (expected !== undefined && ran !== expected) throw new Error(`${ran} checks ran. ${reason}`)
    })
  }

  await timeRun("new.js", ":")
  const rows: Row[] = []
  for (const { name, files, checks } of CHANGES) {
    const { ours } = await pairedCost(5, {
      without: () => timeRun(files, "", 0),
      with: () => timeRun(files, ":", checks),
    })
    rows.push(budget(name, ours / checks, 1000))
  }
  return rows
}
