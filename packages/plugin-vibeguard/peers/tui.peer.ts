import { expect, test } from "bun:test"
import { createSandbox, openTui } from "@agent-perks/testkit"
import { PLUGIN, placeholdersIn } from "../src/guard.fixture.ts"
import { password } from "../src/samples.fixture.ts"

test("the terminal interface shows the real value in a reply, and the model never gets it", async () => {
  await using sandbox = await createSandbox({ plugins: [PLUGIN] })
  const secret = password()
  sandbox.model.script(({ last }) => `Noted ${placeholdersIn(last)[0]} for you`)
  const tui = await openTui(sandbox)
  await tui.submit(`The password is ${secret}`)
  await tui.shows(`Noted ${secret} for you`)
  expect(sandbox.model.requests.map(({ kind }) => kind)).toContain("title")
  expect(sandbox.model.requests.filter(({ raw }) => raw.includes(secret))).toEqual([])
})

test("it shows why a broken config stops a request", async () => {
  const files = { "vibeguard.config.json": { patterns: { builtin: ["emial"] } } }
  await using sandbox = await createSandbox({ plugins: [PLUGIN], files })
  const tui = await openTui(sandbox)
  await tui.submit("Hello")
  await tui.shows("Perks stopped this request")
  expect(sandbox.model.requests).toEqual([])
})
