import { expect, setDefaultTimeout, test } from "bun:test"
import { findPackage } from "@agent-perks/testkit"

setDefaultTimeout(120_000)

test("plugins typed for @opencode-ai/plugin and for us are interchangeable", async () => {
  const tsc = `${findPackage("typescript", import.meta.dirname)}/bin/tsc`
  const flags =
    "--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --types bun-types"
  const result = await Bun.$`${process.execPath} ${tsc} ${flags.split(" ")} interchange.fixture.ts`
    .cwd(import.meta.dirname)
    .quiet()
    .nothrow()
  expect([result.text(), result.exitCode]).toEqual(["", 0])
})
