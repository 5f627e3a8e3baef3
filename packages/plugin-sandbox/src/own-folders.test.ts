import { expect, test } from "bun:test"
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync } from "node:fs"
import { createSandbox } from "@agent-perks/testkit"
import { plant, pruneOld, takeOwnFolder } from "./own-folders.ts"

function age(folder, days) {
  const at = new Date(Date.now() - days * 86_400_000)
  utimesSync(folder, at, at)
}

test("unused folders and set-aside files go after a month, and a folder in use stays", async () => {
  const [caches, aside] = ["~/.cache/tfcode-sandbox", "~/.local/state/tfcode/set-aside"]
  const days = { [`${caches}/old`]: 31, [`${caches}/recent`]: 29, [`${aside}/old`]: 31, [`${aside}/recent`]: 29 }
  await using machine = await createSandbox()
  for (const folder of Object.keys(days)) {
    machine.write({ [`${folder}/file`]: "" })
    age(machine.path(folder), days[folder])
  }
  const own = takeOwnFolder(machine.directory, "project", machine.env)
  age(own.folder, 90)
  await pruneOld(machine.env)
  own.release()
  const left = Object.keys(days).filter((folder) => existsSync(machine.path(folder)))
  expect([...left, existsSync(own.folder)]).toEqual([`${caches}/recent`, `${aside}/recent`, true])
})

test("a clone keeps its folder from one sandbox to the next, and a later clone at its path gets another", async () => {
  await using machine = await createSandbox()
  function take() {
    const own = takeOwnFolder(machine.directory, "clone", machine.env)
    own.release()
    return own.folder
  }
  const first = take()
  await pruneOld(machine.env)
  expect([existsSync(first), take()]).toEqual([true, first])
  rmSync(machine.path(".git"), { recursive: true })
  mkdirSync(machine.path(".git"))
  expect(take()).not.toBe(first)
  await pruneOld(machine.env)
  expect(existsSync(first)).toBe(false)
})

test("nothing is planted through a link that a command has left", async () => {
  await using machine = await createSandbox({ files: { "own/.keep": "", "user/.npmrc": "mine" } })
  symlinkSync(machine.path("user"), machine.path("own/.config"))
  symlinkSync(machine.path("user/.npmrc"), machine.path("own/.npmrc"))
  for (const name of [".config/rc", ".npmrc"]) plant(machine.path("own"), name, { text: "copy" })
  expect([readdirSync(machine.path("user")), machine.read("user/.npmrc")]).toEqual([[".npmrc"], "mine"])
  expect([machine.read("own/.config/rc"), machine.read("own/.npmrc")]).toEqual(["copy", "copy"])
})
