// Once a run has ended, however it did, nothing of it makes a request or changes a file.

import { Database } from "bun:sqlite"
import { afterAll, beforeAll, expect, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { listen, OPENCODE_LINE, openTui, serve, waitFor } from "@agent-perks/testkit"
import { bash, machine } from "../src/runs/runs.fixture.ts"

const WAYS = ["stopped", "timed-out", "killed", "power-cut", "done", "alive"]
const files = {
  "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
  // The sandbox would end a command's processes by itself.
  "~/.config/tfcode/tfcode.json": { runs: { max_parallel: WAYS.length }, perks: { sandbox: false } },
  "notes.txt": "start\n",
}
const here = await machine({}, { files })
afterAll(async () => {
  await here.perks("stop", "--all")
  await here.dispose()
})
const sh = async (script) => (await here.spawn(["sh", "-ec", script]).exited).stdout
await sh("git add -A; git commit -qm Start")

const NEVER = { text: "Too late", delayMs: 600_000 }
const asked = (word) =>
  here.model.requests.filter(({ kind, messages }) => kind === "chat" && messages[0].text.includes(word))
const beat = (file) => `for i in $(seq 900); do echo >> ${file}; sleep 0.1; done`

/** The agent leaves two subagents at work, a background command, and a daemon that has dropped its environment. */
function startWork(way) {
  const background = OPENCODE_LINE === 2
  const subagent = (name) => ({
    tool: "task",
    args: { subagent_type: "general", description: name, prompt: `Help ${way}`, background },
  })
  const file = here.path(`~/${way}.beats`)
  // After a power cut there is no daemon, and no supervisor that could have kept track of one.
  const daemon = `${way === "power-cut" ? "" : "env -i"} setsid sh -c '${beat(file)}' > /dev/null 2>&1 &`
  const command = { tool: "bash", args: { command: beat(file), background } }
  return { calls: [bash(daemon), subagent("One"), subagent("Two"), ...(way === "done" ? [] : [command])] }
}

here.model.otherwise = ({ messages }) => {
  const [, role, way] = /(Lead|Help) ([\w-]+)/.exec(messages[0].text) ?? []
  if (role === "Lead") return messages.length === 1 ? startWork(way) : "I am waiting."
  return way === "done" ? "Helped." : NEVER
}

/** The runner's supervisor, and that one's OpenCode. */
function descendants(runner) {
  const childrenOf = (pid) => spawnSync("pgrep", ["-P", pid], { encoding: "utf8" }).stdout.split("\n").filter(Boolean)
  const read = (pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8")
  const supervisor = childrenOf(String(runner)).find((pid) => read(pid).includes("supervisor"))
  return [supervisor, childrenOf(supervisor).find((pid) => read(pid).includes("\0serve\0"))].map(Number)
}

async function workAndEnd(way) {
  const runner = here.start(["run", `Lead ${way}`, "--json", ...(way === "timed-out" ? ["--timeout", "20"] : [])])
  const isAtWork = () => asked(`Help ${way}`).length === 2 && (OPENCODE_LINE === 1 || asked(`Lead ${way}`).length > 1)
  await waitFor(isAtWork, `the subagents of the run that is ${way}`, 100_000)
  if (way === "alive") return
  if (way === "stopped") await here.perks("stop", (await here.json("ps")).find(({ name }) => name.includes(way)).id)
  if (way === "killed") await runner.kill()
  if (way === "power-cut") {
    const all = [runner.pid, ...descendants(runner.pid)]
    for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of all) process.kill(pid, signal)
  }
  endings.push(runner.exited)
}

const [endings, runs] = [[], {}]
const onLine2 = test.if(OPENCODE_LINE === 2)
const databaseOf = (sandbox) => new Database(sandbox.path("~/.local/share/opencode/opencode.db"))

// The tests that follow use the time in which one of these waits for its timeout.
beforeAll(async () => {
  // This one starts alone, so that the others cannot use its time up.
  await workAndEnd("timed-out")
  await Promise.all(WAYS.filter((way) => way !== "timed-out").map(workAndEnd))
})

test("a session in another folder is refused, and so is a database that is not as expected", async () => {
  await using other = await machine({}, { files: { "~/elsewhere/.keep": "" } })
  const { session } = await other.json("run", "First")
  const elsewhere = other.start(["run", "Second", "--session", session, "--json"], { cwd: other.path("~/elsewhere") })
  expect(JSON.parse((await elsewhere.exited).stdout)).toMatchObject({
    outcome: "failed",
    reason: expect.stringContaining(`works in ${other.directory}, and not in this run's folder`),
  })
  if (other.line === 2) {
    using database = databaseOf(other)
    database.run("ALTER TABLE job RENAME TO background_job")
    expect(await other.json("run", "Third")).toMatchObject({
      outcome: "failed",
      reason: expect.stringMatching(/database is not as expected: no such table: main.job/),
    })
  }
  expect(other.model.requests).toHaveLength(1)
})

const full = await machine()
const data = full.path("~/.local/share/opencode")
mkdirSync(data, { recursive: true })
const canMount = spawnSync("mount", ["-t", "tmpfs", "-o", "size=16m", "tmpfs", data]).status === 0
if (canMount) full.onDispose(() => spawnSync("umount", ["--lazy", data]))
afterAll(full.dispose)

test.if(canMount)("a run ends, and says why, when the disk with OpenCode's data fills", async () => {
  full.model.script(() => {
    expect(() => writeFileSync(`${data}/filler`, Buffer.alloc(2 ** 24))).toThrow("ENOSPC")
    return bash("echo one")
  })
  expect(await full.json("run", "Work", "--timeout", "100")).toMatchObject({
    code: "host-failed",
    reason: expect.stringContaining(`${data}/opencode.db: database or disk is full`),
    calls: 1,
  })
})

test("each way to end leaves nothing running", async () => {
  await Promise.all(endings)
  await here.ps((active) => active.length === 1)
  for (const entry of (await here.json("report")).entries) runs[entry.name.replace("Lead ", "")] = entry
  expect(WAYS.slice(0, -1).map((way) => runs[way].outcome)).toEqual([
    "cancelled",
    "timed-out",
    "interrupted",
    "interrupted",
    "done",
  ])
  const beats = () => WAYS.map((way) => here.read(`~/${way}.beats`).length)
  const before = beats()
  await waitFor(() => beats().at(-1) > before.at(-1) + 10, "the run that is alive to go on")
  expect(beats().slice(0, -1)).toEqual(before.slice(0, -1))
})

onLine2("the background service resumes none of them, nor a run that is still at work", async () => {
  // An ordinary session whose server was killed shows when the service has resumed what it is going to.
  const ordinary = await serve(here)
  await ordinary.api("POST", `/api/session/${await ordinary.newSession()}/prompt`, { text: "Help ordinary" })
  await waitFor(() => asked("Help ordinary").length === 1)
  await ordinary.server.kill()

  const before = here.model.requests.length
  const free = await listen(() => {})
  await free.close()
  await here.opencode("service", "set", "port", new URL(free.url).port)
  try {
    await here.opencode("service", "start")
    await waitFor(() => asked("Help ordinary").length === 2, "the ordinary session to be resumed")
    await Bun.sleep(2000)
  } finally {
    await here.opencode("service", "stop")
  }
  const resumed = here.model.requests.slice(before).filter(({ kind }) => kind === "chat")
  expect(resumed.map(({ messages }) => messages[0].text)).toEqual(["Help ordinary"])
  expect(await sh("git status --porcelain")).toBe("")
})

test("a run takes a reply after a power cut, and the session of a killed one takes a message in the TUI", async () => {
  const sessionOf = (way) => asked(`Lead ${way}`)[0].sessionID
  here.model.script("Carried on.")
  expect(await here.json("reply", runs["power-cut"].run, "Go on")).toMatchObject({
    outcome: "done",
    text: "Carried on.",
    session: sessionOf("power-cut"),
  })
  const tui = await openTui(here, here.argv("--session", sessionOf("killed")))
  await tui.shows("Lead killed")
  here.model.script("Still here.")
  await tui.submit("Are you there?")
  await tui.shows("Still here.")
})
