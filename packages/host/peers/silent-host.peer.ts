import { expect, test } from "bun:test"
import { chmodSync } from "node:fs"
import { machine } from "../src/runs/runs.fixture.ts"

const SILENT = `#!/bin/sh
[ "$1" = --version ] && echo 1.19.5 && exit
echo "Migrating the database" >&2
exec sleep 600
`

test("a host that never listens fails its run long before the timeout, with what it printed", async () => {
  await using here = await machine({}, { files: { silent: SILENT } })
  chmodSync(here.path("silent"), 0o755)
  const run = here.start(["run", "Work", "--json"], { env: { ...here.env, PERKS_HOST_BIN: here.path("silent") } })
  expect(JSON.parse((await run.exited).stdout)).toMatchObject({
    code: "host-failed",
    reason: expect.stringMatching(/did not listen within 45 s.*Migrating the database/),
  })
  expect(await here.json("ps")).toEqual([])
}, 120_000)
