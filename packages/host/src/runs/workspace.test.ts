import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { serve, waitFor } from "@agent-perks/testkit"
import { bash, checkout } from "./runs.fixture.ts"

setDefaultTimeout(180_000)

const CANARY = "kT9wQ2xLm4Zp7Rv1Bn8c"
const DONE = "Finished.\n[goal:complete]"
const here = await checkout(
  {},
  {
    scripted: false,
    files: {
      ".gitignore": ".env\ntfcode.json\n",
      ".env": `API_KEY=${CANARY}\n`,
      "tfcode.json": { perks: { vibeguard: true } },
      // OpenCode 1 writes a `$schema` into this, which must not come back as the agent's work.
      "opencode.json": { share: "disabled" },
    },
  },
)
afterAll(here.dispose)
const { sh } = here
const results = ({ messages }) => messages.filter(({ role }) => role === "tool").length

test("three goals work at once while the checkout is edited; one is kept and one discarded", async () => {
  const arrived = new Set()
  here.model.otherwise = async (request) => {
    const [, name] = /Write (\w+\.\w+(?:\.js)?)/.exec(request.raw)
    arrived.add(name)
    await waitFor(() => arrived.size === 3, "all three to be at work", 100_000)
    const others = name.includes("test") ? "touch $(seq 100);" : ""
    return results(request) > 0
      ? DONE
      : bash(`cat .env; ${others} echo ${name} > ${name}; git add -A; git commit -qm Work`)
  }
  const runs = ["one.txt", "two.txt", "three.test.js"].map((name) =>
    here.json("run", `/goal Write ${name} --check "test -f ${name}"`),
  )
  let edits = "start\n"
  const editing = setInterval(() => {
    edits += "mine\n"
    here.write({ "notes.txt": edits })
  }, 200)
  const [one, two, three] = await Promise.all(runs).finally(() => clearInterval(editing))
  expect([one, two, three].map(({ outcome, change }) => `${outcome} ${change?.files} ${change?.paths[0]}`)).toEqual([
    "done 1 one.txt",
    "done 1 two.txt",
    "done 101 1",
  ])
  expect([one.verification.verdict, one.warnings]).toEqual(["verified", []])
  expect([await sh("git status -s; git log --format=%s"), here.read("notes.txt")]).toEqual([
    " M notes.txt\nStart\n",
    edits,
  ])
  expect(here.model.requests.filter(({ raw }) => raw.includes("API_KEY=__VG_"))).toHaveLength(3)
  expect(here.model.requests.filter(({ raw }) => raw.includes(CANARY))).toEqual([])

  const commands = `perks diff ${one.id}   perks keep ${one.id}   perks discard ${one.id}`
  expect((await here.perks("report")).stdout).toContain(
    `Changed 1 file, +1 -0, on the branch perks/${one.id}.\n      one.txt\n      ${commands}`,
  )
  expect(here.alerts()).toContainEqual(expect.objectContaining({ body: expect.stringContaining(commands) }))
  expect((await here.perks("diff", one.id)).stdout).toMatch(/^diff --git a\/one.txt[^@]*@@.*\n\+one.txt\n$/)
  await here.perks("keep", one.id)
  await here.perks("discard", two.id)
  expect(await sh("git status -s; git branch --list 'perks/*'")).toBe(` M notes.txt\n?? one.txt\n  perks/${three.id}\n`)
})

test("a killed run's work comes back, a reply builds on it, and the session can then be used in the checkout", async () => {
  here.write({ "~/alerts": "" })
  here.model.otherwise = "ok"
  here.model.script(bash("echo half > half.txt"), bash("sleep 600"))
  const run = here.start(["run", "/goal Finish it"])
  const [{ id, session }] = await here.ps((runs) => runs[0]?.tool === "bash sleep 600")
  await run.kill()
  await waitFor(() => here.alerts().length > 0, "the alert")
  expect(here.alerts()[0].body).toContain(`perks keep ${id}`)

  const write = { tool: "write", args: { filePath: here.path("notes.txt"), content: "overwritten" } }
  here.model.script(bash("echo whole >> half.txt"), write, DONE)
  const reply = await here.json("reply", id, "Go on")
  expect(reply).toMatchObject({ outcome: "done", change: { paths: ["half.txt"], added: 2 } })
  expect(here.read("notes.txt")).toStartWith("start")
  expect((await here.perks("keep", id)).stderr).toContain(`continued by ${reply.id}`)

  const opencode = await serve(here)
  const { calls } = await opencode.prompt("Where are you?", [bash("pwd"), "Here"], { sessionID: session })
  expect(calls[0].output.trim()).toBe(here.directory)
  await opencode.server.kill()
})

test("a reply to a goal or a loop that is done is checked and reviewed as before, and its verdict covers the whole change", async () => {
  const check = "test ! -e broken"
  here.model.script(bash("touch sum.test.js"), DONE)
  const goal = await here.json("run", `/goal Add a test --check "${check}" --max-turns 1`)
  expect(await sh(`git log -1 --format=%s perks/${goal.id}`)).toBe("Add a test\n")
  here.model.script(bash("touch broken"), DONE, bash("rm broken"), DONE)
  const settings = here.read("tfcode.json")
  here.write({ "tfcode.json": { runs: { max_daily_calls: 1 } } })
  const refused = await here.json("reply", goal.id, "Tidy it too")
  here.write({ "tfcode.json": settings })
  expect(refused.code).toBe("daily-limit")
  const reply = await here.json("reply", refused.id, "Tidy it too")
  const [asked, , checked] = here.model.requests.slice(-4)
  expect([asked.last, checked.last]).toEqual([expect.stringContaining("Tidy it too"), expect.stringContaining(check)])
  expect(reply).toMatchObject({ outcome: "done", calls: 4, change: { paths: ["sum.test.js"] } })
  expect(reply.verification.findings).toMatchObject([{ code: "tests-added", files: ["sum.test.js"] }])

  const next = { tool: "loop_next" }
  here.model.script(bash("touch made"), next, "[review:approve]", "Reviewed")
  const loop = await here.json("run", `/loop review Make it --check "${check}"`)
  here.model.script(bash("touch broken"), next, bash("mv broken mended"), next, "[review:approve]", "Reviewed")
  expect(await here.json("reply", loop.id, "Tidy it too")).toMatchObject({ outcome: "done", calls: 6 })
  const [, , sentBack, , reviewed] = here.model.requests.slice(-6)
  expect(sentBack.last).toContain(`\`${check}\` exited with 1`)
  expect(reviewed.last).toMatch(/Make it\n\nThe user has since added: Tidy it too\n<\/task>/)
  expect(reviewed.raw).toMatch(/made.*mended|mended.*made/s)
})

test("a new job works in a clone, and runs in place take turns", async () => {
  await using here = await checkout()
  const job = await here.json("scheduler", "add", "--cron", "0 0 1 1 *", "--prompt", "Work")
  here.model.script(bash("echo job > job.txt"), "Done")
  await here.perks("scheduler", "run", job.id)
  expect([(await here.json("show", job.id)).change.paths, existsSync(here.path("job.txt"))]).toEqual([
    ["job.txt"],
    false,
  ])

  const release = Promise.withResolvers()
  here.model.script(bash("echo first >> turns.txt"), () => release.promise, bash("echo second >> turns.txt"), "Done")
  const first = here.json("run", "First", "--in-place")
  await waitFor(() => existsSync(here.path("turns.txt")), "the first run", 100_000)
  const second = here.start(["run", "Second", "--in-place"])
  await waitFor(() => second.output.stderr.includes("its turn in this folder"))
  release.resolve("Done")
  expect([(await first).change, (await second.exited).exitCode, here.read("turns.txt")]).toEqual([
    undefined,
    0,
    "first\nsecond\n",
  ])
})
