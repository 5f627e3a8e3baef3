import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { renameSync } from "node:fs"
import { openLedger } from "@agent-perks/ledger"
import { runUnattended } from "@agent-perks/runs"
import { useScriptedBackend } from "../../../../internal/runs/src/scripted.fixture.ts"
import { bash } from "./runs.fixture.ts"
import { EDITS, shop } from "./shop.fixture.ts"

setDefaultTimeout(240_000)

function run(here, prompt, script, reply = "Done") {
  here.model.script(bash(script), reply)
  return runUnattended({ directory: here.directory, env: here.env, prompt, timeoutMs: 120_000 })
}

test("five runs are kept as four commits, the fifth breaks the tests and is rebased, and a keep is undone", async () => {
  const here = await shop({ scripted: false })
  afterAll(here.dispose)
  await here.sh("echo mine >> notes.txt; echo draft > draft.txt")
  const tasks = [
    ["Rename add to sum", EDITS.rename],
    ["Add half", EDITS.feature],
    ["Write one", "echo 1 > one.txt"],
    ["Write two", "echo 2 > two.txt"],
    ["Test add with zero", "echo 'test $(add 0 1) = 1' > test/zero.sh"],
  ]
  here.model.otherwise = ({ messages, raw }) =>
    messages.at(-1).role === "tool" ? "Done" : bash(tasks.find(([prompt]) => raw.includes(prompt))[1])
  // The first and the fifth run need OpenCode: one to show that its change is kept, and one for its session.
  const { env: scripted } = useScriptedBackend({ ...here, env: { ...here.env } })
  const runs = tasks.map(([prompt], index) =>
    runUnattended({ directory: here.directory, env: index % 4 ? scripted : here.env, timeoutMs: 200_000, prompt }),
  )
  const ids = (await Promise.all(runs)).map(({ id }) => id)
  const fifth = ids[4]

  const { exitCode, stdout, stderr } = await here.perks("keep", ...ids, "--commit")
  expect([exitCode, stdout.trim().split("\n").at(-1)]).toEqual([1, `Kept 4 of 5. Not kept: ${fifth}`])
  expect(stderr).toContain(`Checking ${fifth}: \`./check\` on your files with the change`)
  expect(stderr).toMatch(new RegExp(`It breaks the tests.*not ok: test/zero.sh.*perks rebase ${fifth}`, "s"))
  const mine = " M notes.txt\n?? draft.txt\n"
  expect(await here.sh("git log --format=%s; git status -s")).toBe(
    `Write two\nWrite one\nAdd half\nRename add to sum\nStart\n${mine}`,
  )

  here.model.script(bash("sed -i s/add/sum/ test/zero.sh"), "It uses sum now.")
  expect(await here.json("rebase", fifth)).toMatchObject({
    outcome: "done",
    calls: 2,
    change: { paths: ["test/zero.sh"] },
  })
  expect(here.model.requests.at(-2).raw).toContain("not ok: test/zero.sh")
  const checks = here.checks()
  expect(await here.json("keep", fifth)).toMatchObject({ exitCode: 0, kept: true, checks: [] })
  expect([here.checks(), await here.sh("./check")]).toEqual([checks, expect.stringContaining("# pass 4\n# fail 0")])
  expect(await here.json("undo", fifth)).toMatchObject({ exitCode: 0, undone: "keep" })
  expect(await here.sh("git status -s")).toBe(mine)
  expect(await here.json("undo", ids[3])).toMatchObject({
    exitCode: 1,
    revert: expect.stringMatching(/^git revert \w+$/),
  })
})

describe("on the scripted backend", async () => {
  const here = await shop()
  afterAll(here.dispose)
  const reset = () => here.sh("git reset -q --hard; git clean -fdq")

  test("--verified keeps only what is verified", async () => {
    const [feature, plain] = [await run(here, "Add half", EDITS.feature), await run(here, "Note", "echo x > x.txt")]
    expect((await here.json("keep", "--verified")).map(({ id, kept }) => [id, kept])).toEqual([[feature.id, true]])
    expect((await here.perks("keep", "--verified")).stdout).toContain("no verified change")
    expect((await here.perks("discard", plain.id)).stdout).toContain(`perks undo ${plain.id}`)
    expect((await here.perks("diff", plain.id)).stdout).toContain("+x")
    await reset()
  })

  test("a check that fails without the change too does not stop it, and --no-check runs none", async () => {
    const [one, two] = [await run(here, "One", "echo 1 > 1.txt"), await run(here, "Two", "echo 2 > 2.txt")]
    await here.sh(EDITS.break)
    expect(await here.json("keep", one.id)).toMatchObject({
      kept: true,
      warnings: [expect.stringContaining("fails without it too")],
    })
    const checks = here.checks()
    expect([(await here.json("keep", two.id, "--no-check")).kept, here.checks()]).toEqual([true, checks])
    await reset()
  })

  test("a change that fails is stopped on the very files that it failed on, and a suspect one is named", async () => {
    const [failing, suspect] = [await run(here, "Break", EDITS.break), await run(here, "Skip", EDITS.skip)]
    expect(await here.json("keep", failing.id)).toMatchObject({ kept: false, code: "check-fails" })
    expect(await here.json("undo", failing.id)).toMatchObject({ exitCode: 1, undone: null, code: "not-waiting" })
    expect((await here.perks("keep", suspect.id)).stdout).toContain("\nSuspect: 1 test")
    expect((await here.perks("keep", failing.id, "--no-check")).stdout).toContain("\nFails: ")
    await reset()
  })

  test("a rebase with no conflict calls no model, and does not finish unfinished work", async () => {
    const done = await run(here, "Add half", EDITS.feature)
    here.model.script(bash("echo half > half.txt"))
    const cut = await runUnattended({
      directory: here.directory,
      env: here.env,
      prompt: "Work",
      timeoutMs: 60_000,
      maxCalls: 1,
    })
    await here.sh("echo later >> notes.txt")
    const requests = here.model.requests.length
    expect(await here.json("rebase", done.id)).toMatchObject({
      outcome: "done",
      verification: { verdict: "verified" },
      change: { files: 2 },
    })
    expect(await here.json("rebase", cut.id)).toMatchObject({ outcome: "needs-you", change: { paths: ["half.txt"] } })
    expect(here.model.requests).toHaveLength(requests)
    await reset()
  })

  test("the agent settles a conflict, and markers that it leaves are never kept unasked", async () => {
    const { id } = await run(here, "Note", "echo agent >> notes.txt")
    await here.sh("echo mine >> notes.txt")
    expect((await here.perks("keep", id)).stderr).toContain(`conflicts with your files in: notes.txt`)
    here.model.script("All settled.")
    expect(await here.json("rebase", id)).toMatchObject({ outcome: "needs-you", code: "conflicts" })
    expect(await here.json("keep", id)).toMatchObject({ exitCode: 1, code: "conflict" })
    here.model.script(bash("sed -i '/^[<=>]/d' notes.txt"), "Done")
    expect(await here.json("rebase", id)).toMatchObject({ outcome: "done", code: "answered", change: { added: 1 } })
    expect(here.model.requests.at(-1).raw).toContain("Remove the conflict markers")
    await here.perks("keep", id)
    expect(here.read("notes.txt")).toBe("start\nmine\nagent\n")
    await reset()
  })

  test("a change is listed however old or dismissed, and can be kept in a checkout that has moved", async () => {
    const [old, dismissed] = [await run(here, "Old", "echo o > o.txt"), await run(here, "New", "echo n > n.txt")]
    openLedger(here.env).query("UPDATE runs SET at = at - 200 * 86400000 WHERE id = ?", old.id)
    expect((await here.perks("dismiss", dismissed.id)).stdout).toContain("stays listed")
    expect((await here.json("report")).waiting.map((entry) => entry.run)).toEqual([old.id, dismissed.id])
    const cwd = here.path("~/moved")
    renameSync(here.directory, cwd)
    const { stdout } = await here.start(["keep", old.id], { cwd }).exited
    renameSync(cwd, here.directory)
    expect([stdout, here.read("o.txt")]).toEqual([expect.stringContaining(`in ${cwd}.`), "o\n"])
  })
})
