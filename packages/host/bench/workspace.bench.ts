// A project's second workspace, on 50,000 committed files and 20,000 in node_modules, against `git worktree add` and `cp -a`. Ours
// is timed from the start of a run until its set-up command begins, and each run leaves changes behind for the next to undo.
import { runUnattended } from "@agent-perks/runs"
import { createSandbox } from "@agent-perks/testkit"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { commitFiles, manyFiles, shell } from "./repository.ts"

export default async function workspace(): Promise<Row[]> {
  await using sandbox = await createSandbox({
    files: { ...manyFiles("node_modules", 20_000), "tfcode.json": { workspace: { setup: 'touch "$HOME/ready"' } } },
  })
  await commitFiles(sandbox, 50_000)
  async function ours(): Promise<number> {
    sandbox.model.script({ tool: "bash", args: { command: "rm -r src/1/1 node_modules/1/1; echo x > new.js" } }, "Done")
    const began = Date.now()
    const { change, reason } = await runUnattended({
      directory: sandbox.directory,
      env: sandbox.env,
      prompt: "Work",
      timeoutMs: 600_000,
    })
    if (change?.files !== 51) throw new Error(reason)
    return Bun.file(sandbox.path("~/ready")).lastModified - began
  }
  let copies = 0
  const theirs = (): Promise<number> =>
    elapsedMs(() =>
      shell(sandbox, `git worktree add -q --detach ~/copy${++copies}; cp -a node_modules ~/copy${copies}/`),
    )
  await ours()
  return [
    {
      case: "A second workspace",
      peer: "git worktree add, cp -a",
      ...(await race(3, { ours, theirs })),
      unit: "ms",
      target: 3,
    },
  ]
}
