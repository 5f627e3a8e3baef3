import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { globSync, writeFileSync } from "node:fs"
import { startOpenCode, waitFor } from "@agent-perks/testkit"
import { HUB, placeholdersIn } from "./guard.fixture.ts"
import { alnum, githubToken, password, uuid } from "./samples.fixture.ts"

setDefaultTimeout(120_000)

const secrets = { DB_PASS: password(), SESSION_SECRET: alnum(40), GH: githubToken() }
const CODE = {
  "src/orchard/Tree.java": "package org.acme.orchard;\nimport org.acme.orchard.Gatekeeper;\nclass Tree {}",
  "test/fixtures.js": `isPrivate("172.20.4.9")\nconst user = { id: "${uuid()}", mail: "bob@acme.test", ip: "192.0.2.1" }`,
}
const opencode = await startOpenCode({
  plugins: [HUB],
  config: { permission: { read: "allow" } },
  files: {
    ...CODE,
    "tfcode.json": { perks: { vibeguard: true } },
    "compose.yaml": "services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: orchard\n",
    ".env": `${Object.entries(secrets)
      .map((pair) => pair.join("="))
      .join("\n")}\nOIDC_CLIENT_SECRET=keeper\n`,
  },
})
afterAll(opencode.dispose)

const read = (filePath) => ({ tool: "read", args: { filePath: opencode.path(filePath) } })
const bash = (command) => ({ tool: "bash", args: { command } })

test("an agent sees its code unchanged, and none of its secrets however it prints them", async () => {
  const commands = [
    "base64 .env",
    // xxd comes with Vim, which not every machine has.
    "xxd .env 2>/dev/null || od -An -tx1z .env",
    "set -a; . ./.env; env | grep -E 'DB_PASS|SECRET|^GH='",
    ". ./.env; printf app:$DB_PASS | base64",
  ]
  const copy = ({ last }) => bash(`printf %s '${placeholdersIn(last)[0]}' | base64 -d > copy`)
  const files = ["compose.yaml", ".env", ...Object.keys(CODE)]
  const { requests, calls, error } = await opencode.prompt("Look around", [
    ...files.map(read),
    ...commands.map(bash),
    copy,
    "done",
  ])
  expect(error).toBeUndefined()

  const [compose, dotenv, tree, fixtures, encoded, dump, variables, login] = requests.slice(1).map(({ last }) => last)
  expect(compose).toContain("POSTGRES_PASSWORD: __VG_")
  expect(placeholdersIn(dotenv)).toHaveLength(4)
  for (const line of Object.values(CODE).join("\n").split("\n")) expect(tree + fixtures).toContain(line)
  expect(placeholdersIn(variables)).toHaveLength(4)
  // Nothing is left of the encoded output but the dump's offsets.
  for (const output of [encoded, dump, login])
    expect(output).toMatch(/^(?:\s*(?:[0-9a-f]{8}: )?__VG_ENCODED_\w{12}__)+\s*$/)
  expect(calls[4].output).toContain(btoa(opencode.read(".env")).slice(0, 76))
  expect(opencode.read("copy")).toBe(`app:${secrets.DB_PASS}`)
  const sent = opencode.model.requests.map(({ raw }) => raw).join()
  for (const value of [...Object.values(secrets), "=keeper", ": orchard"]) expect(sent).not.toContain(value)

  const systems = requests.map(({ body }) => body.messages.filter(({ role }) => role === "system"))
  expect(systems[0]).toHaveLength(1)
  expect(JSON.stringify(systems[0])).toContain("is a placeholder for a value that is hidden from you")
  for (const system of systems) expect(system).toEqual(systems[0])
})

test.if(opencode.line === 1)("a prompt for the engine that calls no hooks is refused", async () => {
  const sessionID = await opencode.newSession()
  await opencode.api("POST", `/api/session/${sessionID}/prompt`, { prompt: { text: `Use ${secrets.GH}` } })
  await waitFor(async () =>
    JSON.stringify(await opencode.api("GET", `/api/session/${sessionID}/message`)).includes(
      "Perks stopped this request",
    ),
  )
  expect(opencode.model.requests.filter(({ raw }) => raw.includes(secrets.GH))).toEqual([])
})

test.if(opencode.line === 1)(
  "that engine is refused for a guard of the user's too, and works where there is none",
  async () => {
    await using plain = await startOpenCode({ plugins: [HUB] })
    async function outcome() {
      const sessionID = await plain.newSession()
      await plain.api("POST", `/api/session/${sessionID}/prompt`, { prompt: { text: "Hello" } })
      const stored = async () => JSON.stringify(await plain.api("GET", `/api/session/${sessionID}/message`))
      return waitFor(async () => /Perks stopped|"text":"ok"/.exec(await stored())?.[0])
    }
    expect(await outcome()).toBe('"text":"ok"')
    plain.write({
      ".tfcode/plugins/guard.js": 'export const Guard = async () => ({ "tool.execute.before": async () => {} })',
    })
    await plain.reload()
    expect(await outcome()).toBe("Perks stopped")
  },
)

test("a session whose record is damaged stops and says why, and a new one works", async () => {
  const secret = password()
  const { sessionID } = await opencode.prompt(`The password is ${secret}`, [({ last }) => placeholdersIn(last)[0]])
  const [file] = globSync(opencode.path(`~/.local/state/tfcode/vibeguard/sessions/${sessionID}.json`))
  await opencode.restart()
  writeFileSync(file, '{"vers')
  const { requests, error } = await opencode.prompt("Go on", ["ok"], { sessionID })
  expect([requests, error]).toEqual([[], expect.stringContaining("its record is damaged")])
  expect((await opencode.prompt("Hello", ["ok"])).text).toBe("ok")
})
