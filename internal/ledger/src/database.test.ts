import { expect, setDefaultTimeout, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { openLedger } from "./database.ts"

setDefaultTimeout(60_000)

test.each([': > "$0"', 'rm "$0"'])("after `%s`, a running process and a new one share a new ledger", (damage) => {
  const env = { HOME: mkdtempSync(join(tmpdir(), "ledger-")) }
  try {
    openLedger(env).setMark("old", 1)
    spawnSync("/bin/sh", ["-c", damage, join(openLedger(env).folder, "ledger.db")])
    const script = `import { openLedger } from "./database.ts"; openLedger(${JSON.stringify(env)}).setMark("new", 2)`
    const { stderr } = spawnSync(process.execPath, ["-e", script], { cwd: import.meta.dirname, encoding: "utf8" })
    expect(stderr).toContain("deleted or emptied")
    expect(openLedger(env).mark("new")).toBe(2)
  } finally {
    rmSync(env.HOME, { recursive: true })
  }
})
