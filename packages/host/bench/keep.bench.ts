// `perks keep` as a whole command, in a checkout of 50,000 files with uncommitted work. Each change has 30 files, and no check.
import { runUnattended } from "@agent-perks/runs"
import { createSandbox } from "@agent-perks/testkit"
import { budget, elapsedMs, median, type Row } from "../../../bench/measure.ts"
import { commitFiles, shell } from "./repository.ts"

const BIN = new URL("../src/bin.ts", import.meta.url).pathname

export default async function keep(): Promise<Row[]> {
  await using sandbox = await createSandbox()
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
  async function timeOf(kept: string[]): Promise<number> {
    const samples: number[] = []
    for (let round = 0; round < 5; round++) {
      await shell(sandbox, "sleep 1; git status")
      samples.push(await elapsedMs(() => perks(`keep ${kept.join(" ")}`)))
      for (const id of kept) await perks(`undo ${id}`)
    }
    return median(samples)
  }
  return [
    budget("A keep of 30 files among 50,000", await timeOf(ids.slice(0, 1)), 300),
    budget("Ten such keeps at once", await timeOf(ids), 1000),
  ]
}
