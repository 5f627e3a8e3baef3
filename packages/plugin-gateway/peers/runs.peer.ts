import { expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { listen, openTui, waitFor } from "@agent-perks/testkit"
import { fromGitHub, gatewayProject, HUB, PLUGIN, startSink } from "../src/gateway.fixture.ts"

test("a route's prompt may be a goal or a loop, and no payload adds a flag to it", async () => {
  const routes = { goal: { prompt: "/goal Explain {title} --max-turns 3" }, loop: { prompt: "/loop look {title}" } }
  const steps = [
    { name: "read", prompt: "Read it." },
    { name: "check", review: true, prompt: "Check it." },
    { name: "tell", prompt: "Tell." },
  ]
  const files = {
    ".env": "CANARY",
    "a.txt": "plain text",
    "~/.config/tfcode/tfcode.json": { loops: { definitions: { look: { steps } } } },
  }
  await using project = await gatewayProject({ routes }, { plugins: [HUB], perks: { goal: true, loops: true }, files })
  project.write({ ".envrc": "", "b.txt": "" })
  await project.spawn(["git", "add", ".envrc", "b.txt"]).exited
  await project.spawn(["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Start"])
    .exited
  project.write({ ".envrc": "CANARY", "b.txt": "an open change" })
  await project.start()
  const { model } = project
  const title = `x --check "touch ran" --max-turns 1`

  model.script("Thinking about it", "It is a test.\n[goal:complete]")
  await project.send("goal", { title }, { id: "goal" })
  expect(await project.reaches("goal", "done", "dead")).toMatchObject({
    outcome: "done",
    turns: 2,
    reply: "It is a test.",
  })
  expect(model.requests[0].last).toContain(title)
  expect(existsSync(project.path("ran"))).toBe(false)

  const reads = { calls: [".env", "a.txt"].map((filePath) => ({ tool: "read", args: { filePath } })) }
  const reviewing = ({ messages }) => messages[0].text.includes("[review:approve]")
  let calls = 0
  model.otherwise = (request) => {
    if (reviewing(request)) return request.messages.length === 1 ? reads : "[review:approve]"
    calls++
    if (request.raw.includes("Tell.") && !request.messages.some(({ text }) => text === "Finishing"))
      return { text: "Finishing", tool: "loop_done", args: { summary: "Told" } }
    return calls === 1 ? { tool: "loop_next", args: {} } : "Told"
  }
  await project.send("loop", { title }, { id: "loop" })
  expect(await project.reaches("loop", "done", "dead")).toMatchObject({ outcome: "done" })
  const review = model.requests.findLast(reviewing)
  expect(review.raw).toContain("plain text")
  expect(review.raw).toContain("+an open change")
  expect(review.raw).not.toContain("CANARY")
  expect(Object.keys(review.tools).sort()).toEqual(["glob", "grep", "read"])
})

test("a deleted conversation starts afresh, a slow run times out, and no model is paid where VibeGuard is absent", async () => {
  await using sink = await startSink()
  const routes = {
    talk: { prompt: "Talk", session: "one" },
    slow: { prompt: "Wait", timeout_seconds: 1 },
    post: { prompt: "Post", deliver: "github_comment", deliver_extra: { url: sink.url, token: "t" } },
    relay: { deliver_only: true, deliver: "http", deliver_extra: { url: sink.url } },
  }
  // The perk is on, but VibeGuard's own settings have it mask nothing. Only a forge insists on masking.
  await using project = await gatewayProject(
    { routes, max_attempts: 1 },
    { perks: { vibeguard: true }, settings: { vibeguard: { enabled: false } } },
  )
  await project.start()
  const run = async (route) => await project.reaches((await project.send(route, {})).delivery_id, "done", "dead")

  expect((await run("post")).reason).toContain("VibeGuard is not running")
  expect([project.model.requests, sink.posts]).toEqual([[], []])
  expect([(await run("relay")).outcome, sink.posts.length]).toEqual(["done", 1])

  const { sessionID } = await run("talk")
  expect((await project.opencode("session", "delete", sessionID)).exitCode).toBe(0)
  const next = await run("talk")
  expect(next.outcome).toBe("done")
  expect(next.sessionID).not.toBe(sessionID)

  project.model.script({ text: "late", delayMs: 60_000 })
  expect((await run("slow")).outcome).toBe("timed-out")
})

test("in the TUI it says that its port is taken, serves once that is free, and lets go on exit", async () => {
  const squatter = await listen(async () => {})
  await using project = await gatewayProject({}, { plugins: [PLUGIN] })
  const port = Number(new URL(squatter.url).port)
  project.configure({ port, routes: { r: { prompt: "Look at {title}" } } })
  const tui = await openTui(project)
  await tui.shows(`Port ${port}`)
  await squatter.close()

  const send = () =>
    fetch(`${squatter.url}/webhooks/r`, fromGitHub({ title: "x" }, { id: "one" })).then(
      ({ status }) => status,
      () => 0,
    )
  await waitFor(async () => (await send()) === 202)
  const ended = await project
    .reaches("one", "done")
    .catch((error) =>
      Promise.reject(
        new Error(
          `${error.message}\n${tui.screen()}\n${project.read("~/.local/share/opencode/log/opencode.log").slice(-4000)}`,
        ),
      ),
    )
  expect(ended.reply).toBe("ok")
  await tui.submit("/exit")
  await waitFor(async () => (await send()) === 0)
})
