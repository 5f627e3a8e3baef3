// A backlog that is cut off, by a limit, a key, a kill or a closed terminal.
import { expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { BIN } from "../hub.fixture.ts"
import { bash, DOLLAR } from "../runs/runs.fixture.ts"
import { adds, asks, DONE, does, list, states, useBacklogs } from "./backlog.fixture.ts"

setDefaultTimeout(120_000)
const project = useBacklogs()

test("the cap holds for all tasks together, and a resume with a higher one pays for nothing twice", async () => {
  const names = ["one", "two", "three"]
  const scripts = Object.fromEntries(names.map((name) => [name, does(adds(name), DOLLAR)]))
  const here = await project(list(...names.map((name) => `Add ${name}`)), scripts, { runs: { max_parallel: 1 } })
  const first = await here.json("backlog", "TODO.md", "--max-cost", "2")
  expect([first.exitCode, first.code, states(first)]).toEqual([
    3,
    "backlog-cost-limit",
    ["joined", "out of budget", "waiting"],
  ])
  expect(here.alerts()).toMatchObject([{ body: expect.stringContaining(`perks resume ${first.id}`) }])
  expect(await here.json("resume", first.id)).toMatchObject({ code: "backlog-cost-limit", cost: first.cost })
  expect(await here.json("resume", first.id, "--max-cost", "4")).toMatchObject({ id: first.id, outcome: "done" })
  expect(here.model.requests).toHaveLength(6)
})

test("a wrong key ends it at once with one alert, and the rest waits for a resume", async () => {
  const scripts = {
    one: [{ error: { status: 401, message: "Bad key" } }, ...does(adds("one"))],
    two: does(adds("two")),
  }
  const here = await project(list("Add one", "Add two"), scripts, { runs: { max_parallel: 1 } })
  const first = await here.json("backlog", "TODO.md")
  expect([first.code, states(first), here.alerts().length]).toEqual(["provider-auth", ["failed", "waiting"], 1])
  expect(await here.json("resume", "--all")).toMatchObject([{ id: first.id, outcome: "done" }])
})

test.each(["kill", "stop"])("after a %s, a resume goes on with the work that was under way", async (how) => {
  const scripts = {
    one: does(adds("one")),
    two: [bash(`${adds("two")}; echo $$ > ~/pid; exec sleep 600`), DONE],
    three: does(adds("three")),
  }
  const here = await project(list("Add one", "Add two", "Add three"), scripts, {
    runs: { max_parallel: 1 },
    files: { "~/pid": "" },
  })
  const { pid: own, exited } = here.start(["backlog", "TODO.md"])
  const sleeper = Number(await waitFor(() => here.read("~/pid"), "the second task", 60_000))
  const [{ id, tasks }] = await here.json("ps")
  expect(states({ tasks })).toEqual(["joined", "running", "waiting"])
  expect((await here.perks("discard", tasks[0].run)).stderr).toContain("is at work")
  if (how === "stop") await here.perks("stop", id)
  else for (const pid of [own, sleeper]) process.kill(pid, "SIGKILL")
  await exited

  expect(await here.json("show", id)).toMatchObject({ outcome: how === "stop" ? "cancelled" : "interrupted" })
  expect(await here.json("resume", id, "--detach")).toMatchObject({ id })
  await here.perks("watch", id)
  expect(await here.subjects(await here.json("show", id))).toEqual(["Add one", "Add two", "Add three"])
  expect([here.model.requests.length, here.alerts().length]).toEqual([6, how === "stop" ? 1 : 2])
})

test("a resume also goes on with a task whose run is found to be killed only after it has begun", async () => {
  const here = await project(
    list("Add one", "Add two"),
    {
      one: [asks("Which?"), bash(`${adds("one")}; echo $$ > ~/pid; exec sleep 600`), DONE],
      two: [{ error: { status: 400 } }, ...does(adds("two"))],
    },
    { files: { "~/pid": "" } },
  )
  const { id, tasks } = await here.json("backlog", "TODO.md")
  const reply = here.start(["reply", tasks[0].run, "The first"])
  const sleeper = Number(await waitFor(() => here.read("~/pid"), "the reply", 60_000))
  const resumed = here.json("resume", id)
  await waitFor(() => here.asked.two.length > 1, "the resume", 60_000)
  for (const pid of [reply.pid, sleeper]) process.kill(pid, "SIGKILL")
  expect(states(await resumed)).toEqual(["joined", "joined"])
})

test("the flags of a resume hold for a task that has begun", async () => {
  const here = await project(list("Add one"), { one: [{ error: { status: 400 } }, ...does(adds("one"))] })
  const { id } = await here.json("backlog", "TODO.md", "--max-calls", "1")
  const { tasks } = await here.json("resume", id, "--max-calls", "9", "--check", "./check && true")
  expect(states({ tasks })).toEqual(["joined"])
  expect((await here.json("show", tasks[0].run)).verification.command).toBe("./check && true")
})

test("starting a list again names the backlog that has its tasks already", async () => {
  const here = await project(list("Add one"), { one: does(adds("one")) })
  const first = await here.json("backlog", "TODO.md")
  expect(first.stderr).not.toContain("warning")
  expect((await here.json("backlog", "TODO.md")).stderr).toContain(`The backlog ${first.id} has some of these tasks`)
})

test("it goes on when its terminal is closed, even without --detach", async () => {
  const closed = Promise.withResolvers()
  const here = await project(list("Add one", "Add two --after 1"), {
    one: [() => closed.promise.then(() => bash(adds("one"))), DONE],
    two: does(adds("two")),
  })
  const terminal = new Bun.Terminal({})
  const child = Bun.spawn([process.execPath, BIN, "backlog", "TODO.md"], {
    cwd: here.directory,
    env: here.env,
    terminal,
  })
  await waitFor(() => here.asked.one, "the first request", 60_000)
  terminal.close()
  child.kill("SIGHUP")
  closed.resolve()
  await child.exited
  expect((await here.json("report")).entries).toMatchObject([{ outcome: "done", tasks: { length: 2 } }])
})
