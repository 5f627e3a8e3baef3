import { expect, test } from "bun:test"
import { existsSync, utimesSync } from "node:fs"
import { createSandbox } from "@agent-perks/testkit"
import { pruneOld } from "./caches.ts"

test("other projects' caches and set-aside files go after a month, and the project's own cache stays", async () => {
  const [caches, aside] = ["~/.cache/tfcode-sandbox", "~/.local/state/tfcode/set-aside"]
  const days = { [`${caches}/own`]: 90, [`${caches}/old`]: 31, [`${aside}/old`]: 31, [`${aside}/recent`]: 29 }
  await using machine = await createSandbox()
  for (const [folder, age] of Object.entries(days)) {
    machine.write({ [`${folder}/file`]: "" })
    const at = new Date(Date.now() - age * 86_400_000)
    utimesSync(machine.path(folder), at, at)
  }
  await pruneOld(machine.path(`${caches}/own`), machine.env)
  const left = Object.keys(days).filter((folder) => existsSync(machine.path(folder)))
  expect(left).toEqual([`${caches}/own`, `${aside}/recent`])
})
