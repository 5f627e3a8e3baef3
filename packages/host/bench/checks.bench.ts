// What Perks spends around a check, on 50,000 committed files and 20,000 in node_modules, with the sandbox on. The check is `:`, so all
// that a run with it takes longer than one without is ours. The starting commit's result is remembered, and its look-up counts too.
import { runUnattended } from "@agent-perks/runs"
import { budget, elapsedMs, median, processorMs, type Row } from "../../../bench/measure.ts"
import { commitFiles, manyFiles } from "./repository.ts"
import { createProject } from "./verdicts/try.ts"

const CHANGES = [
  { name: "Around the one check of a change to code", files: "new.js", checks: 1 },
  { name: "Around each of the three checks of a change with a test", files: "new.js new.test.js", checks: 3 },
]

const ROUNDS = 3
const CLOCKS = ["elapsed", "processor"] as const

type Times = Record<(typeof CLOCKS)[number], number>

export default async function checks(): Promise<Row[]> {
  await using sandbox = await createProject(manyFiles("node_modules", 20_000), ["sandbox"])
  await commitFiles(sandbox, 50_000)
  const { directory, env, model } = sandbox

  async function timeRun(files: string, check: string, expected?: number): Promise<Times> {
    model.script({ tool: "bash", args: { command: `echo ${crypto.randomUUID()} | tee ${files}` } }, "Done")
    const before = processorMs()
    const elapsed = await elapsedMs(async () => {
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
    return { elapsed, processor: processorMs() - before }
  }

  await timeRun("new.js", ":")
  const cases = CHANGES.map((change) => ({ ...change, elapsed: [] as number[], processor: [] as number[] }))
  for (let round = 0; round < ROUNDS; round++) {
    const without = await timeRun("new.js", "", 0)
    for (const found of cases) {
      const times = await timeRun(found.files, ":", found.checks)
      for (const clock of CLOCKS) found[clock].push((times[clock] - without[clock]) / found.checks)
    }
  }
  return cases.flatMap((found) =>
    CLOCKS.map((clock) => budget(`${found.name}, ${clock} time`, median(found[clock]), 1000)),
  )
}
