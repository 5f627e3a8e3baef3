// Reads what testkit noted in `PERKS_TEST_STARTS` during a pass of `bun run test` on OpenCode 2, and prints the test files
// to repeat on OpenCode 1. It fails if the pass started OpenCode more often than the budget allows.

import { globSync, readFileSync } from "node:fs"
import { join, relative } from "node:path"
import { ROOT } from "./workspaces.ts"

/** A start costs two to three seconds of CPU time, and the starts are most of what the tests take. */
const MAX_STARTS = 250

const starts = new Map<string, number>()
for (const line of readFileSync(process.argv[2] as string, "utf8").match(/.+/g) ?? []) {
  const note: { file: string; starts: number } = JSON.parse(line)
  const file = relative(ROOT, note.file)
  starts.set(file, (starts.get(file) ?? 0) + note.starts)
}
const total = [...starts.values()].reduce((sum, count) => sum + count, 0)
console.error(`${starts.size} test files started OpenCode ${total} times. The budget is ${MAX_STARTS}.`)
if (total === 0) throw new Error("No start was noted. Has OpenCode's log changed? See packages/testkit/src/starts.ts.")
if (total > MAX_STARTS) {
  for (const [file, count] of [...starts].sort(([, a], [, b]) => b - a)) console.error(`${count}\t${file}`)
  throw new Error("Too many starts. Share a server with `openProject`, or use the scripted backend.")
}

// The pass on OpenCode 2 cannot see a test that is for OpenCode 1 alone, or one that uses OpenCode's binary only as Bun.
const unseen = globSync("{internal,packages}/*/src/**/*.test.ts", { cwd: ROOT }).filter((file) =>
  /(LINE|\.line) === 1|OPENCODE_BIN/.test(readFileSync(join(ROOT, file), "utf8")),
)
for (const file of new Set([...starts.keys(), ...unseen])) console.log(`./${file}`)
