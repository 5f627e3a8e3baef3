// A command behaves inside as it would outside. No OpenCode is needed for these.

import { afterAll, expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { loadConfig } from "@agent-perks/config"
import { runProcess } from "@agent-perks/system"
import * as fc from "fast-check"
import { runInSandbox } from "../src/run.ts"
import { ProjectSandbox } from "../src/sandbox.ts"
import { settingsSchema } from "../src/settings.ts"
import { project } from "./sandbox.fixture.ts"

const machine = await project()
const { directory: cwd, env } = machine
const sandbox = new ProjectSandbox({
  config: await loadConfig({ directory: cwd, env }),
  settings: settingsSchema.parse({}),
})
await sandbox.open()
afterAll(async () => {
  await sandbox.close()
  await machine.dispose()
})

const run = (argv, options) => sandbox.run(argv, { cwd, env, timeoutMs: 60_000, maxBytes: 2 ** 25, ...options })
const sh = (script, options) => run(["sh", "-c", script], options)

test("any arguments, variable, input and exit code arrive as they are", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."a '\"\\$`\n*;é-%!") })
  const script = 'printf "%s|" "$at" "$@"; cat >&2; exit "$CODE"'
  await fc.assert(
    fc.asyncProperty(fc.array(text), text, text, fc.nat(255), async (words, at, stdin, code) => {
      const result = await run(["sh", "-c", script, "sh", ...words], { stdin, env: { ...env, at, CODE: String(code) } })
      expect(result).toMatchObject({ exitCode: code, stdout: `${[at, ...words].join("|")}|`, stderr: stdin })
    }),
    { seed: 1, numRuns: 60 },
  )
})

test("forty commands at once keep their megabytes apart", async () => {
  const inputs = Array.from({ length: 40 }, (_, index) => `${index} `.repeat(200_000))
  const results = await Promise.all(inputs.map((stdin) => sh("cat", { stdin })))
  expect(results.map(({ stdout }, index) => stdout === inputs[index])).toEqual(inputs.map(() => true))
})

test("a command that signals its own group, or leaves a daemon on its output, still ends with its own code", async () => {
  expect(await sh('trap "" TERM; kill 0; echo on; exit 3')).toMatchObject({ exitCode: 3, stdout: "on\n" })
  const daemon =
    'setsid sh -c \'touch "$TMPDIR/up"; sleep 600\' & until [ -e "$TMPDIR/up" ]; do sleep 0.01; done; echo left'
  expect(await sh(daemon)).toMatchObject({ exitCode: 0, stdout: "left\n", timedOut: false })
})

test("a timeout ends a command that ignores SIGTERM", async () => {
  const controller = new AbortController()
  const running = sh('trap "" TERM; echo $$ > "$TMPDIR/pid"; sleep 600', { signal: controller.signal })
  await sh('until [ -s "$TMPDIR/pid" ]; do sleep 0.01; done')
  controller.abort()
  expect((await running).exitCode).toBeNull()
  expect((await sh('while kill -0 "$(cat "$TMPDIR/pid")"; do sleep 0.05; done')).exitCode).toBe(0)
})

test("a protected file that a process in the background creates later is set aside", async () => {
  const script = "(until [ -e go ]; do sleep 0.01; done; echo {} > opencode.json; touch went) > /dev/null 2>&1"
  await runProcess([sandbox.wrapper("/bin/sh"), "-c", `setsid sh -c '${script}' > /dev/null 2>&1 & sleep 0.2`], {
    cwd,
    env,
    timeoutMs: 60_000,
  })
  sandbox.sweep()
  machine.write({ go: "" })
  while (!existsSync(machine.path("went")) || existsSync(machine.path("opencode.json"))) await Bun.sleep(10)
  expect(sandbox.notesFor("", "").join()).toContain("set-aside")
})

test("git works in a linked work tree, whose repository keeps its hooks and settings", async () => {
  await machine.sh("git worktree add -q ~/linked")
  const directory = machine.path("~/linked")
  const script = `touch new; git add -A; git commit -qm Linked; git config a.b c; echo x > .git
    echo x > "$(git rev-parse --git-path hooks)/post-commit"; echo / > "$(git rev-parse --git-dir)/commondir"`
  await runInSandbox(await loadConfig({ directory, env }), ["sh", "-c", script], {
    cwd: directory,
    env,
    timeoutMs: 60_000,
  })
  expect(await machine.sh("cd ~/linked; git log -1 --format=%s; git config a.b || :")).toBe("Linked\n")
  expect(existsSync(machine.path(".git/hooks/post-commit"))).toBe(false)
})

test("a long output arrives whole, while short commands come and go beside it", async () => {
  const whole = `${Array.from({ length: 100_000 }, (_, index) => index + 1).join("\n")}\n`
  for (let round = 0; round < 25; round++) {
    await sh("echo before")
    const [long, short] = await Promise.all([sh("seq 100000"), sh("echo beside")])
    expect([long.stdout === whole, short.stdout]).toEqual([true, "beside\n"])
  }
})
