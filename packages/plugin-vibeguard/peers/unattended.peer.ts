import { expect, test } from "bun:test"
import { join } from "node:path"
import { createSandbox, serve } from "@agent-perks/testkit"
import { HUB, PLUGIN, placeholdersIn } from "../src/guard.fixture.ts"
import { githubToken, password, uuid } from "../src/samples.fixture.ts"

const PERKS = join(HUB, "../bin.ts")

test("a goal under `perks run` gets its work done, with no secret in its condition or its check's output sent", async () => {
  const [token, secret] = [githubToken(), password()]
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { perks: { vibeguard: true }, goal: { cooldown_ms: 0 } },
      ".env": `DB_PASSWORD=${secret}\n`,
    },
  })
  const held = (raw, category) => placeholdersIn(raw).find((text) => text.includes(category))
  sandbox.model.script(
    "Done.\n[goal:complete]",
    ({ raw }) => ({
      tool: "write",
      args: { filePath: "made", content: `${held(raw, "GITHUB")} ${held(raw, "PASSWORD")}` },
    }),
    ({ raw }) => `Wrote ${held(raw, "GITHUB")}.\n[goal:complete]`,
  )
  const goal = `/goal Store ${token} --check "cut -d= -f2 .env; test -e made"`
  const { exitCode, stdout, stderr } = await sandbox.spawn([process.execPath, PERKS, "run", goal]).exited
  expect([exitCode, sandbox.read("made")], stderr).toEqual([0, `${token} ${secret}`])
  expect(stdout).toContain(`Wrote ${token}`)
  for (const value of [token, secret]) expect(sandbox.model.requests.map(({ raw }) => raw).join()).not.toContain(value)
})

test("a run's workspace knows the checkout's keywords and env files, even those that are not copied", async () => {
  const [copied, left] = [password(), password()]
  await using sandbox = await createSandbox({
    files: {
      "tfcode.json": { perks: { vibeguard: true } },
      ".gitignore": ".env\nprivate/\nvibeguard.config.json\n",
      "vibeguard.config.json": { patterns: { keywords: ["Falcon"] } },
      ".env": `DB_PASSWORD=${copied}\n`,
      "private/production.env": `DB_PASSWORD=${left}\n`,
      "notes.txt": `${copied} ${left} Falcon\n`,
    },
  })
  const git = (...args) => sandbox.spawn(["git", "-c", "user.name=A", "-c", "user.email=a@corp.test", ...args]).exited
  await git("add", "-A")
  await git("commit", "-m", "First")
  sandbox.model.script({ tool: "bash", args: { command: "cat notes.txt; test -e private || echo cloned" } }, "Read.")
  const { exitCode, stderr } = await sandbox.spawn([process.execPath, PERKS, "run", "Read the notes"]).exited
  expect(exitCode, stderr).toBe(0)
  expect(sandbox.model.requests.at(-1).last).toMatch(/^(?:__VG_\w+__\s){3}cloned/)
})

test("a tool that insists on an argument's format is given the real value", async () => {
  const strict = `import { z } from ${JSON.stringify(require.resolve("zod"))}
export const Strict = async () => ({ tool: { find: {
  description: "Finds", args: { id: z.uuid(), mail: z.email() }, execute: async ({ id }) => "length " + id.length,
} } })`
  const sandbox = await createSandbox({
    plugins: [PLUGIN],
    files: {
      "~/.config/opencode/plugins/strict.js": strict,
      "vibeguard.config.json": { patterns: { builtin: ["uuid", "email"] } },
    },
  })
  await using opencode = await serve(sandbox)
  const { requests } = await opencode.prompt(`${uuid()} ana@corp.co`, [
    ({ last }) => ({ tool: "find", args: { id: placeholdersIn(last)[0], mail: placeholdersIn(last)[1] } }),
    "done",
  ])
  expect(requests[1].last).toBe("length 36")
})
