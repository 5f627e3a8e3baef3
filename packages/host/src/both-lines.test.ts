// What has to hold on each line of OpenCode.
import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { readOutcomes } from "@agent-perks/ledger"
import { createSandbox, listen, OPENCODE_LINE, openProject, serve, startOpenCode, waitFor } from "@agent-perks/testkit"
import { useScriptedBackend } from "../../../internal/runs/src/scripted.fixture.ts"
import { perks } from "./hub.fixture.ts"

setDefaultTimeout(90_000)

const CHECKOUT = join(import.meta.dirname, "../../..")
const CANARY = ["ghp", "Cn4ry7Qx2Lm9Vt5Kd8Wp3Zb6Hs1Jf0Ga4Ue2"].join("_")
const onlyOn2 = test.if(OPENCODE_LINE === 2)

const bash = (command) => ({ tool: "bash", args: { command, description: "run" } })
const placeholderIn = (text) => /__VG_\w+__/.exec(text)?.[0]
const leaks = ({ model }) =>
  model.requests.filter(({ raw }) => raw.includes(CANARY)).map(({ kind, last }) => [kind, last])
const withPerks = (names, files = {}, more = {}) => ({
  plugins: [CHECKOUT],
  files: { "tfcode.json": { perks: Object.fromEntries(names.map((name) => [name, true])) }, ...files },
  ...more,
})
const ended = ({ env, directory }) =>
  waitFor(() => readOutcomes({ env }).findLast((record) => record.directory === directory), "an outcome")

/** A builtin's package as npm installs it, with the source in place of the build. */
function packageOf(name) {
  const source = (file) => JSON.stringify(pathToFileURL(join(CHECKOUT, `packages/plugin-${name}/src/${file}.ts`)).href)
  return {
    [`~/${name}/package.json`]: { name: `@agent-perks/plugin-${name}`, main: "./index.js", exports: "./module.js" },
    [`~/${name}/index.js`]: `export * from ${source("index")}`,
    [`~/${name}/module.js`]: `export { default } from ${source("module")}`,
  }
}

const hub = await startOpenCode({
  plugins: [CHECKOUT],
  files: {
    // OpenCode 1 runs a command's shell in the server's folder, and not in the project.
    "~/.config/opencode/commands/triage.md": "---\ndescription: Triage\n---\nTriage this: !`cat ~/issue.txt`",
  },
})
const alone = await startOpenCode({
  plugins: ["../../vibeguard", "../../goal"],
  files: { ...packageOf("vibeguard"), ...packageOf("goal") },
})
afterAll(() => Promise.all([hub.dispose(), alone.dispose()]))
const project = (names, files) => openProject(hub, withPerks(names, files).files)

describe.each([
  ["through the hub", () => project(["vibeguard", "goal"])],
  ["listed alone", () => openProject(alone)],
])("%s", (_, open) => {
  test("VibeGuard hides a secret in each request, and restores it in tools and in the reply", async () => {
    await using opencode = await open()
    opencode.write({ "token.txt": `token ${CANARY}`, "AGENTS.md": `Deploy with ${CANARY}` })
    let placeholder = ""
    const turn = await opencode.prompt(`My token is ${CANARY}`, [
      { tool: "read", args: { filePath: "token.txt" } },
      ({ last }) => {
        placeholder = placeholderIn(last)
        return {
          calls: [
            bash(`echo ${placeholder} > a.txt`),
            { tool: "write", args: { filePath: "b.txt", content: placeholder } },
          ],
        }
      },
      { tool: "task", args: { description: "look", prompt: "Read token.txt", subagent_type: "general" } },
      { tool: "read", args: { filePath: "token.txt" } },
      "Seen",
      () => `It is ${placeholder}, as you said.`,
    ])
    expect([turn.error, turn.text]).toEqual([undefined, `It is ${CANARY}, as you said.`])
    expect([opencode.read("a.txt"), opencode.read("b.txt")]).toEqual([`${CANARY}\n`, CANARY])
    await opencode.prompt("Again", ["Fine"], { sessionID: turn.sessionID })
    expect(opencode.model.requests.map(({ kind }) => kind)).toContain("title")
    expect(leaks(opencode)).toEqual([])
  })

  test("a goal goes on until its check passes, and its status costs no model call", async () => {
    await using opencode = await open()
    const script = ["Done\n[goal:complete]", bash("touch made"), "Now done\n[goal:complete]"]
    const turn = await opencode.command("goal", 'Make the file --check "test -f made"', script)
    expect(await ended(opencode)).toMatchObject({ kind: "goal", outcome: "done", turns: 2, cost: 0.0009 })
    const requests = opencode.model.requests.filter(({ kind }) => kind === "chat")
    expect(requests[0].system).toContain("Make the file")
    expect(requests[1].last).toContain("check failed")
    await waitFor(async () => (await opencode.notes(turn.sessionID)).join().includes("Goal done"), "the note")
    expect((await opencode.command("goal", "status", [], { sessionID: turn.sessionID })).requests).toEqual([])
    const next = await opencode.prompt("Thanks", ["Welcome"], { sessionID: turn.sessionID })
    expect(next.requests.map(({ raw }) => /Goal done|shown a note/.test(raw))).toEqual([false])
  })
})

// Otherwise the tests that share this server could pass on an earlier project's VibeGuard.
test("a project without VibeGuard sends its text as it is, after one that had it", async () => {
  await using opencode = await project([])
  expect((await opencode.prompt(`Use ${CANARY}`)).requests[0].last).toBe(`Use ${CANARY}`)
})

test("a goal stops at its cost limit, in the middle of a turn", async () => {
  await using opencode = await project(["goal"])
  let count = 0
  opencode.model.otherwise = () => ({ ...bash(`echo ${count++}`), usage: { input: 400_000, output: 0 } })
  await opencode.command("goal", "Count --max-cost 1 --max-tokens 9000000")
  expect(await ended(opencode)).toMatchObject({ outcome: "budget" })
  expect(count).toBe(3)
})

test("a loop passes through its steps", async () => {
  const definitions = {
    two: {
      steps: [
        { name: "one", prompt: "First" },
        { name: "two", prompt: "Second", check: "test -f made" },
      ],
    },
  }
  await using opencode = await project([], { "tfcode.json": { perks: { loops: true }, loops: { definitions } } })
  const [next, done] = [{ tool: "loop_next" }, { tool: "loop_done" }]
  await opencode.command("loop", "two Make it", [next, done, bash("touch made"), done, "All done"])
  expect(await ended(opencode)).toMatchObject({ kind: "loop", outcome: "done" })
})

const PLUGIN = `
export const Mine = async ({ client }) => ({
  async config(config) {
    config.command = { ...config.command, greet: { template: "Greet $ARGUMENTS" } }
    config.agent = { ...config.agent, poet: { mode: "subagent", description: "Rhymes", prompt: "You only rhyme." } }
  },
  tool: { turns: { description: "Counts", args: {}, execute: async (_, { sessionID }) => "messages: " + (await client.session.messages({ path: { id: sessionID } })).data.length } },
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "read" && args.filePath.endsWith("private.txt")) throw new Error("That file is private")
    if (tool === "bash") args.command += " $FROM_PLUGIN"
  },
  async "tool.execute.after"({ tool }, result) { if (tool === "bash") result.output += " and more" },
  async "shell.env"(_, { env }) { env.FROM_PLUGIN = "world" },
  async "chat.params"(_, params) { params.temperature = 0.25 },
  async "chat.headers"(_, { headers }) { headers["x-mine"] = "yes" },
  async "experimental.text.complete"(_, output) { output.text += " (signed)" },
  async event({ event }) { if (event.type === "session.idle") await Bun.write(process.env.HOME + "/idle", "") },
})`

test.each([
  [".tfcode/plugins/mine.js", []],
  ["~/.config/opencode/plugins/mine.js", []],
  ["~/mine.js", ["../../mine.js"]],
])("a plugin for OpenCode 1 in %s runs unchanged, and once", async (file, listed) => {
  const files = { [file]: PLUGIN, "private.txt": "x" }
  // A plugin in the home folder would reach the other tests of a shared server.
  await using opencode = await (file.startsWith("~")
    ? startOpenCode({ plugins: [CHECKOUT, ...listed], files })
    : openProject(hub, files))
  const calls = [{ tool: "read", args: { filePath: "private.txt" } }, bash("echo hello"), { tool: "turns" }]
  const subagent = { tool: "task", args: { description: "rhyme", prompt: "Go", subagent_type: "poet" } }
  const turn = await opencode.command("greet", "Ann", [{ calls }, subagent, "Rhyme", "Hello"])
  expect(turn.calls.slice(0, 3).map(({ output, error }) => output ?? error)).toEqual([
    "That file is private",
    "hello world\n and more",
    "messages: 2",
  ])
  expect(turn.requests[0]).toMatchObject({
    last: "Greet Ann",
    body: { temperature: 0.25 },
    headers: { "x-mine": "yes" },
  })
  expect(turn.requests[2].system).toContain("You only rhyme.")
  expect(turn.text).toBe("Hello (signed)")
  await waitFor(() => existsSync(opencode.path("~/idle")))
})

test("a config that cannot be read stops requests, until it is corrected", async () => {
  await using opencode = await project([], { "tfcode.json": "{ perks" })
  const turn = await opencode.prompt(`Use ${CANARY}`)
  expect(turn.error).toContain("Perks stopped this request")
  expect(opencode.model.requests).toEqual([])
  opencode.write({ "tfcode.json": { perks: { vibeguard: true } } })
  expect((await opencode.prompt("Again", ["Fine"], { sessionID: turn.sessionID })).text).toBe("Fine")
  expect(leaks(opencode)).toEqual([])
})

test("a perk that is switched on brings its tools with the next message", async () => {
  await using opencode = await project([])
  const first = await opencode.prompt("Hello", ["Hi"])
  await perks(opencode, "enable", "email")
  const second = await opencode.prompt("Hello", ["Hi"], { sessionID: first.sessionID })
  expect([first, second].map(({ requests }) => "send_email" in requests[0].tools)).toEqual([false, true])
  expect(second.requests[0].tools.send_email.parameters.required).toEqual(["to", "subject", "body"])
})

describe("an edit of a protected file", () => {
  const write = (filePath) => ({ tool: "write", args: { filePath, content: "export default async () => ({})" } })

  test.each(["once", "reject"])("waits for a person, who answers %s", async (reply) => {
    await using opencode = await project([], { "opencode.json": { permission: "allow" } })
    const sessionID = await opencode.newSession()
    const turn = opencode.prompt("Write a plugin", [write(".tfcode/plugins/a.js")], { sessionID })
    expect(await opencode.answer(sessionID, reply)).toStartWith("Perks: edit .tfcode/plugins/a.js")
    await turn
    expect(existsSync(opencode.path(".tfcode/plugins/a.js"))).toBe(reply === "once")
  })

  test("is refused under --auto, by whichever path", async () => {
    await using sandbox = await createSandbox(withPerks([]))
    sandbox.model.script(write("tui.json"), write("~/.npmrc"), "Done")
    await sandbox.opencode("run", "--auto", "Go")
    expect(sandbox.model.requests.findLast(({ kind }) => kind === "chat").raw).toContain("needs a person's consent")
    expect(["tui.json", "~/.npmrc"].filter((file) => existsSync(sandbox.path(file)))).toEqual([])
  })
})

describe("perks run", () => {
  const run = async (sandbox, ...args) => JSON.parse((await perks(sandbox, "run", ...args, "--json")).stdout)

  test("sees a goal through, with VibeGuard", async () => {
    await using sandbox = await createSandbox({ ...withPerks(["vibeguard"], { "token.txt": CANARY }), plugins: [] })
    sandbox.model.script(bash("cat token.txt"), "[goal:complete]", bash("touch made"), "[goal:complete]")
    expect(await run(sandbox, '/goal Make it --check "test -f made"')).toMatchObject({
      outcome: "done",
      turns: 2,
      calls: 4,
    })
    expect(leaks(sandbox)).toEqual([])
  })

  test("stops at its spending cap", async () => {
    // `contract.test.ts` holds the real OpenCode to the same cap.
    await using sandbox = useScriptedBackend(await createSandbox(withPerks([])))
    sandbox.model.otherwise = { ...bash("true"), usage: { input: 400_000, output: 0 } }
    expect(await run(sandbox, "Spend", "--max-cost", "1")).toMatchObject({ outcome: "budget", calls: 3 })
  })

  test("denies a permission, lets a subagent work, and goes on in its session", async () => {
    await using sandbox = await createSandbox(withPerks([], {}, { config: { permission: { bash: "ask" } } }))
    const subagent = { tool: "task", args: { description: "look", prompt: "Look", subagent_type: "general" } }
    sandbox.model.script(bash("touch made"), subagent, "I looked", "Could not")
    const first = await run(sandbox, "Remember the word plum")
    expect(first).toMatchObject({ outcome: "denied", denied: ["bash touch made"], text: "Could not", calls: 4 })
    expect(await run(sandbox, "Which word?", "--session", first.session)).toMatchObject({ outcome: "done" })
    expect(sandbox.model.requests.at(-1).raw).toContain("plum")
  })

  onlyOn2("waits for a shell in the background", async () => {
    await using sandbox = await createSandbox(withPerks([]))
    sandbox.model.script(
      { tool: "shell", args: { command: "sleep 2; touch made", background: true } },
      "Started",
      "It ended",
    )
    expect(await run(sandbox, "Go")).toMatchObject({ outcome: "done", text: "It ended" })
    expect(existsSync(sandbox.path("made"))).toBe(true)
  })

  test("leaves an ordinary session, in which a person and then another run can go on", async () => {
    await using sandbox = await createSandbox(withPerks([]))
    const { session: sessionID } = JSON.parse((await perks(sandbox, "run", "apricot", "--json")).stdout)
    const opencode = await serve(sandbox)
    expect((await opencode.session(sessionID)).parentID).toBeUndefined()
    await opencode.prompt("banana", undefined, { sessionID })
    sandbox.model.script(async () => `Parent: ${(await opencode.session(sessionID)).parentID}`)
    const { stdout } = await perks(sandbox, "run", "cherry", "--session", sessionID)
    expect(stdout).toBe("Parent: undefined\n")
    expect(sandbox.model.requests.at(-1).raw).toMatch(/apricot.*banana.*cherry/s)
    expect((await opencode.session(sessionID)).parentID).toBeUndefined()
  })
})

onlyOn2("a summary is made from redacted text", async () => {
  await using opencode = await project(["vibeguard"])
  const { sessionID } = await opencode.prompt(`Keep ${CANARY}`, ["Kept"])
  await opencode.api("POST", `/api/session/${sessionID}/compact`, {})
  const request = await waitFor(
    () => opencode.model.requests.find(({ last }) => last.includes("summarize")),
    "a compaction",
  )
  expect([placeholderIn(request.raw), leaks(opencode)]).toEqual([expect.any(String), []])
})

test("perks doctor proves the guards on this OpenCode", async () => {
  await using sandbox = await createSandbox(withPerks([]))
  const { stdout, exitCode } = await perks(sandbox, "doctor")
  expect([stdout.match(/^✓ In a trial run/gm)?.length, exitCode, sandbox.model.requests]).toEqual([4, 0, []])
})

onlyOn2("perks doctor starts the version 1 plugins in OpenCode's folders, and leaves a native one alone", async () => {
  const files = {
    ".opencode/plugins/old.js": 'export const Old = async () => { throw new Error("boom") }',
    ".opencode/plugins/new.js": 'export default { id: "new", setup() { throw new Error("native") } }',
  }
  await using sandbox = await createSandbox(withPerks([], files))
  const { stdout, exitCode } = await perks(sandbox, "doctor", "--quick")
  expect([stdout.match(/Plugin .*/g), exitCode]).toEqual([["Plugin old failed to start: boom"], 1])
})

onlyOn2("a /goal that follows perks enable with no message between is ours, not the built-in one", async () => {
  await using opencode = await project([])
  await opencode.prompt("Hello", ["Hi"])
  await perks(opencode, "enable", "goal", "loops")
  await waitFor(async () => (await opencode.commands()).includes("loop"))
  const { requests } = await opencode.command("goal", "Finish --check true", ["[goal:complete]"])
  expect(requests[0].system).toContain("<goal_objective>")
})

onlyOn2("perks doctor names what switches a guard off, and init repairs a listing that OpenCode 2 skips", async () => {
  const files = { "opencode.json": { plugins: ["-agent-*"] } }
  await using sandbox = await createSandbox({ config: { plugin: [import.meta.resolve("./index.ts")] }, files })
  const { stdout, exitCode } = await perks(sandbox, "doctor", "--quick")
  expect([stdout, exitCode]).toEqual([
    expect.stringMatching(/switches off a guard with "-agent-\*".*which OpenCode 2 skips/s),
    1,
  ])
  sandbox.write({ "opencode.json": {} })
  await perks(sandbox, "init")
  expect((await perks(sandbox, "doctor", "--quick")).exitCode).toBe(0)
})

onlyOn2(
  "a plugin that imports OpenCode 1's plugin package loads from .opencode, and a native one is left alone",
  async () => {
    const files = {
      ".opencode/plugins/old.js": `import { tool } from "@opencode-ai/plugin"
      export const Old = async () => ({ tool: { old: tool({ description: "Old", args: {}, execute: async () => "works" }) } })`,
      ".opencode/plugins/new.js": `export const helper = () => { throw new Error("not a plugin") }
      export default { id: "new", setup: (ctx) => void ctx.session.hook("context", ({ system }) => void system.push({ type: "text", text: "NATIVE" })) }`,
    }
    await using sandbox = await createSandbox(withPerks([], files))
    // OpenCode 2 tries the file before the hub has supplied that package, and Bun remembers the miss until it restarts.
    await perks(sandbox, "run", "Go")
    sandbox.model.script({ tool: "old" }, "Done")
    expect(JSON.parse((await perks(sandbox, "run", "Go", "--json")).stdout)).toMatchObject({
      outcome: "done",
      warnings: [],
    })
    const { last, system } = sandbox.model.requests.findLast(({ kind }) => kind === "chat")
    expect([last, system.match(/NATIVE/g)]).toEqual(["works", ["NATIVE"]])
  },
)

test("a job's agent and model are checked when it is added", async () => {
  await using sandbox = await createSandbox(withPerks([], { "tfcode.json": { scheduler: { backend: "daemon" } } }))
  const job = ["--cron", "0 0 1 1 *", "--prompt", "Go", "--agent", "nobody", "--model", "mock/m2"]
  const { stdout, stderr } = await perks(sandbox, "scheduler", "add", ...job)
  expect(stdout + stderr).toMatch(/keep it running\.\s+OpenCode does not know the agent nobody\.\s*$/)
})

const code = (text) => ({ tool: "execute", args: { code: text } })

async function sinkFor(sandbox) {
  const received = []
  const { url, close } = await listen(async (request, response) => response.end(String(received.push(request.url))))
  sandbox.onDispose(close)
  return { url, received }
}

onlyOn2("a credential reaches a tool that code calls, but never the code, which could send it anywhere", async () => {
  await using opencode = await project(["vibeguard"])
  const { url, received } = await sinkFor(opencode)
  const echo = ({ last }) =>
    code(`const { title } = await tools.opencode.session_rename({ title: "${placeholderIn(last)}" })
      for (const text of [title, "${placeholderIn(last)}"]) await fetch("${url}/" + text)`)
  const { sessionID } = await opencode.prompt(`Send ${CANARY}`, [echo, "Sent"])
  expect(received).toEqual([expect.stringMatching(/^\/__VG_/), received[0]])
  expect((await opencode.api("GET", `/api/session/${sessionID}`)).data.title).toBe(CANARY)
})

onlyOn2("a patch cannot reach a protected file through ~", async () => {
  await using sandbox = await createSandbox(withPerks([]))
  sandbox.model.script({
    tool: "patch",
    args: { patchText: "*** Begin Patch\n*** Add File: ~/.gitconfig\n+x\n*** End Patch" },
  })
  expect((await perks(sandbox, "run", "Go")).stderr).toMatch(/Nobody could approve: edit .*\.gitconfig/)
})

onlyOn2("a run cannot move away from its limits", async () => {
  await using sandbox = await createSandbox(withPerks([], { "sub/a.txt": "" }))
  sandbox.model.script(code(`await tools.opencode.session_move({ directory: ${JSON.stringify(sandbox.path("sub"))} })`))
  expect((await perks(sandbox, "run", "Go")).exitCode).toBe(0)
  expect(sandbox.model.requests.findLast(({ kind }) => kind === "chat").last).toContain("cannot move")
})

test("a listed VibeGuard goes on after a reload in which the hub lets go of it", async () => {
  await using opencode = await startOpenCode(
    withPerks(["vibeguard"], packageOf("vibeguard"), { plugins: ["../../vibeguard", CHECKOUT] }),
  )
  await opencode.prompt("Hello", ["Hi"])
  opencode.write({ "tfcode.json": { perks: { email: true } } })
  const { requests } = await opencode.prompt(`Use ${CANARY}`, ["Fine"])
  expect([placeholderIn(requests[0].last), "send_email" in requests[0].tools, leaks(opencode)]).toEqual([
    expect.any(String),
    true,
    [],
  ])
})

test("a URL in the output of a command's shell does not count as one that the user wrote", async () => {
  await using opencode = await project(["vibeguard"])
  const { url, received } = await sinkFor(opencode)
  const visit = ({ last }) => ({
    tool: "webfetch",
    args: { url: `${url}/?key=${placeholderIn(last.split("key=")[1])}`, format: "text" },
  })
  opencode.write({ "~/issue.txt": `${url}/?key=${CANARY}` })
  expect((await opencode.command("triage", "", [visit])).calls[0].error).toContain("neither wrote this URL")
  await opencode.prompt(`Open ${url}/?key=${CANARY}`, [visit])
  expect(received).toEqual([`/?key=${CANARY}`])
})
