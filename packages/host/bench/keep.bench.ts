// `perks keep` as a whole command, in a checkout of 50,000 files with uncommitted work. Each change has 30 files, and no check.
import { runUnattended } from "@agent-perks/runs"
import { budget, elapsedMs, median, processorMs, type Row } from "../../../bench/measure.ts"
import { commitFiles, shell } from "./repository.ts"
import { createProject } from "./verdicts/try.ts"

const BIN = new URL("../src/bin.ts", import.meta.url).pathname

export default async function keep(): Promise<Row[]> {
  await using sandbox = await createProject({})
  await commitFiles(sandbox, 50_000)
  await shell(sandbox, "echo mine >> src/0/0/0.js")
  const ids: string[] = []
  for (let folder = 1; folder <= 10; folder++) {
    const command = `for file in $(ls src/${folder}/1/* | head -30); do echo more >> $file; done`
    sandbox.model.script({ tool: "bash", args: { command } }, "Done")
    const { id, change, reason } = await runUnattended({
      directory: sandbox.directory,
      env: sandbox.env,
      prompt: "Work",
      timeoutMs: 600_000,
    })
    if (change?.files !== 30) throw new Error(reason)
    ids.push(id)
  }
  const perks = (words: string): Promise<void> => shell(sandbox, `"${process.execPath}" "${BIN}" ${words}`)
  async function rowsOf(name: string, work: () => Promise<void>, undone: string[], limit: number): Promise<Row[]> {
    const [elapsed, processor]: [number[], number[]] = [[], []]
    for (let round = 0; round < 5; round++) {
      await shell(sandbox, "sleep 1; git status")
      const before = processorMs()
      elapsed.push(await elapsedMs(work))
      processor.push(processorMs() - before)
      for (const id of undone) await perks(`undo ${id}`)
    }
    return [budget(name, median(elapsed), limit), budget(`${name}, processor time`, median(processor), limit)]
  }
  return [
    ...(await rowsOf("A keep of 30 files among 50,000", () => perks(`keep ${ids[0]}`), ids.slice(0, 1), 300)),
    ...(await rowsOf("Ten such keeps at once", () => perks(`keep ${ids.join(" ")}`), ids, 1000)),
    ...(await rowsOf("`git status` alone, which a keep needs once", () => shell(sandbox, "git status"), [], 300)),
  ]
}
