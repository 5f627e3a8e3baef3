import { describe, expect, setDefaultTimeout, test } from "bun:test"
import { readdirSync, statSync } from "node:fs"
import { createSandbox, waitFor } from "@agent-perks/testkit"
import { openStore, runProcess, tryLock, withLock } from "./index.ts"

setDefaultTimeout(120_000)

const script = (body) => [
  process.execPath,
  "-e",
  `import * as system from "${import.meta.resolve("./index.ts")}"; ${body}`,
]

test("a lock excludes others until its holder is killed", async () => {
  await using sandbox = await createSandbox()
  const holder = sandbox.spawn(
    script('system.tryLock("lock"); Bun.gc(true); console.log("held"); await Bun.sleep(60000)'),
  )
  await waitFor(() => holder.output.stdout)
  await expect(withLock(sandbox.path("lock"), () => {}, 50)).rejects.toThrow("Another process has held")
  await holder.kill()
  const release = tryLock(sandbox.path("lock"))
  expect(tryLock(sandbox.path("lock"))).toBeUndefined()
  release()
  expect(await withLock(sandbox.path("lock"), () => "mine")).toBe("mine")
})

describe("a store", () => {
  const counter = (file, report) =>
    openStore({ file, version: 2, empty: () => ({ n: 0 }), parse: (data) => data, report })

  test("loses no update among processes, and is private", async () => {
    await using sandbox = await createSandbox()
    const count = script(
      'const store = system.openStore({ file: "s.json", version: 2, empty: () => ({ n: 0 }), parse: (d) => d }); for (let i = 0; i < 20; i++) await store.update((d) => { d.n++ })',
    )
    await Promise.all([1, 2, 3].map(() => sandbox.spawn(count).exited))
    expect(counter(sandbox.path("s.json")).read()).toEqual({ n: 60 })
    expect(statSync(sandbox.path("s.json")).mode & 0o777).toBe(0o600)
  })

  test("sets an unreadable file aside, and refuses a newer one", async () => {
    await using sandbox = await createSandbox({ files: { "s.json": "{ torn", "new.json": { version: 3 } } })
    const reports = []
    await counter(sandbox.path("s.json"), (message) => reports.push(message)).update(() => {})
    const aside = readdirSync(sandbox.directory).find((name) => name.includes("unreadable"))
    expect([sandbox.read(aside), reports]).toEqual(["{ torn", [expect.stringContaining(aside)]])
    await expect(counter(sandbox.path("new.json")).update(() => {})).rejects.toThrow("Upgrade Perks")
  })
})

describe("runProcess", () => {
  const sh = (command, options) => runProcess(["sh", "-c", command], { timeoutMs: 20_000, ...options })

  test("passes input, and gives output and the exit code", async () => {
    expect(await sh("cat; echo e >&2; exit 3", { stdin: "é" })).toEqual({
      exitCode: 3,
      stdout: "é",
      stderr: "e\n",
      timedOut: false,
      truncated: false,
    })
  })

  test("ends grandchildren at the deadline", async () => {
    const { stdout, timedOut } = await sh("sleep 60 & echo $!; wait", { timeoutMs: 500 })
    expect(timedOut).toBe(true)
    await waitFor(
      async () => !/^[RS]/.test((await sh(`ps -o stat= -p ${stdout}`)).stdout),
      "the grandchild to end",
      5000,
    )
  })

  test.each(["SIGKILL", "SIGTERM"])("ends grandchildren when its caller gets %s", async (signal) => {
    await using sandbox = await createSandbox({ files: { pid: "" } })
    const command = "sleep 30 & echo $! > pid; wait"
    const caller = sandbox.spawn(
      script(
        `system.runProcess(["sh", "-c", "${command}"], { timeoutMs: 60_000 }); setTimeout(console.log, 20, "started")`,
      ),
    )
    const pid = await waitFor(() => caller.output.stdout && sandbox.read("pid"))
    await caller.kill(signal)
    await waitFor(
      async () => !/^[RS]/.test((await sh(`ps -o stat= -p ${pid}`)).stdout),
      "the grandchild to end",
      10_000,
    )
  })

  test("lets its caller exit", async () => {
    await using sandbox = await createSandbox()
    const caller = sandbox.spawn(script(`await system.runProcess(["true"], { timeoutMs: 60_000 })`))
    expect((await caller.exited).exitCode).toBe(0)
  })

  test("keeps the chosen end of long output", async () => {
    expect(await sh("seq 100000", { maxBytes: 4 })).toMatchObject({ stdout: "1\n2\n", truncated: true })
    expect((await sh("seq 100000", { maxBytes: 7, keep: "end" })).stdout).toBe("100000\n")
  })

  test("rejects when there is no such program", async () => {
    await expect(runProcess(["no-such-program"], { timeoutMs: 1000 })).rejects.toThrow("no-such-program")
  })
})
