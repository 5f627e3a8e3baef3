import { expect, setDefaultTimeout, test } from "bun:test"
import { bash } from "../runs/runs.fixture.ts"
import { EDITS } from "../runs/shop.fixture.ts"
import { adds, asks, DONE, does, list, states, useBacklogs } from "./backlog.fixture.ts"

setDefaultTimeout(120_000)
const project = useBacklogs()

test("only work that is done and fits joins, each task as one commit, and a keep commits and ticks those", async () => {
  const text = `# Tonight\r\n\r\nUse plain sh.\r\n\r\n- [x] Old\r\n${list("Add one", "Add two --after 2\r\n  - It calls one.", "Cheat", "Idle", "Ask", "Follow --after 2,6")}`
  const here = await project(text, {
    one: does(
      `${adds("one")}; sed -i 's/. . Add one/[x] Add one/' TODO.md; git add -A; git commit -qm First; echo x >> notes.txt`,
    ),
    two: does(adds("two", ". ./more/one.sh; one")),
    Cheat: does(`${EDITS.break}; ${EDITS.skip}`),
    Ask: [asks("Which one?")],
  })
  await here.sh("echo mine > mine.txt")
  const result = await here.json("backlog", "TODO.md")
  expect(states(result)).toEqual(["joined", "joined", "not accepted", "no change", "blocked", "waits for 6"])
  expect(result).toMatchObject({ exitCode: 2, outcome: "needs-you", verification: { verdict: "verified" } })
  expect(result.tasks.map(({ number, verdict, joined }) => [number, verdict, joined]).slice(1, 4)).toEqual([
    [3, "verified", true],
    [4, "suspect", false],
    [5, null, false],
  ])
  expect(result.cost).toBeCloseTo(here.model.requests.length * 0.0003)
  expect(here.asked.two[0].raw).toMatch(/It calls one.*Use plain sh/)
  expect(await here.subjects(result)).toEqual(["Add one", "Add two"])
  expect([here.read("TODO.md"), await here.sh("git status -s")]).toEqual([text, "?? mine.txt\n"])
  expect(here.alerts().map(({ run }) => run)).toEqual([result.tasks[4].run, result.id])

  const report = await here.json("report")
  expect([report.entries.map(({ run }) => run), report.waiting, report.cost]).toEqual([[result.id], [], result.cost])
  expect((await here.perks("report")).stdout).toMatch(/Task 6: Which one\?\n +perks reply \w+ "<your answer>"/)
  expect((await here.json("diff", result.id)).diff).toContain("+two()")
  expect((await here.json("diff", result.tasks[1].run)).diff).not.toContain("+one()")

  const before = here.checks()
  expect(await here.json("keep", result.id, "--commit")).toMatchObject({ kept: true, commits: { length: 2 } })
  expect(here.checks()).toBe(before)
  expect(await here.sh("git log --format=%s; git status -s")).toBe("Add two\nAdd one\nStart\n M TODO.md\n?? mine.txt\n")
  expect(here.read("TODO.md")).toBe(text.replace(/\[ \] Add/g, "[x] Add"))
})

test("a conflict and a pair that fails together each go back once, and the branch is never red", async () => {
  const together = Promise.withResolvers()
  let begun = 0
  const atOnce = (command) => async () => {
    if (++begun === 5) together.resolve()
    await together.promise
    return bash(command)
  }
  const settle = does("sed -i '/^[<=>]/d' notes.txt")
  const mend = does("sed -i s/add/sum/ more/*.sh")
  const here = await project(
    list("Note a", "Note b", "Note c", "Rename", "Caller"),
    {
      ...Object.fromEntries(
        ["a", "b", "c"].map((word) => [word, [atOnce(`echo ${word} >> notes.txt`), DONE, ...settle]]),
      ),
      Rename: [atOnce(EDITS.rename), DONE, ...mend],
      Caller: [atOnce(adds("caller", "add 0 1")), DONE, ...mend],
    },
    { runs: { max_parallel: 5 } },
  )
  const result = await here.json("backlog", "TODO.md")
  expect([result.outcome, states(result)]).toEqual(["done", Array(5).fill("joined")])
  expect(here.model.requests).toHaveLength(16)
  expect((await here.sh(`git show ${result.change.branch}:notes.txt | sort | xargs`)).trim()).toBe("a b c start")
  expect([(await here.subjects(result)).length, await here.wasAlwaysGreen(result)]).toEqual([5, true])
  expect(await here.sh("git branch --format='%(refname:short)' --list 'perks/*'")).toBe(`${result.change.branch}\n`)
})

test("a task that adds a test costs at most four runs of the check", async () => {
  const names = ["one", "two", "three", "four"]
  const here = await project(
    list(...names.map((name) => `Add ${name}`)),
    Object.fromEntries(names.map((name) => [name, does(adds(name))])),
  )
  expect((await here.json("backlog", "TODO.md")).outcome).toBe("done")
  expect(here.checks()).toBeLessThanOrEqual(4 * names.length)
})

test("a reply carries a blocked task on, and then those that wait for it, even after a keep", async () => {
  const here = await project(list("Add one", "Ask", "Follow --after 2", "Query", "Last --after 4"), {
    one: does(adds("one")),
    Ask: [asks("Which?"), ...does(adds("ask"))],
    Follow: does(adds("follow", ". ./more/ask.sh; ask")),
    Query: [asks("How?"), ...does(adds("query"))],
    Last: does(adds("last", ". ./more/one.sh; one")),
  })
  const { id, tasks } = await here.json("backlog", "TODO.md")
  expect((await here.perks("reply", id, "Yes")).stderr).toContain("is a backlog")
  expect(await here.json("reply", tasks[1].run, "The first")).toMatchObject({ outcome: "done" })
  expect(states(await here.json("show", id))).toEqual(["joined", "joined", "joined", "blocked", "waits for 4"])

  await here.perks("keep", id)
  expect((await here.perks("show", id)).stdout).toContain("The backlog's branch has been kept.")
  expect((await here.perks("show", tasks[3].run)).stdout).toContain(`(backlog ${id})`)
  expect((await here.perks("reply", tasks[3].run, "Quickly")).stderr).toContain("2 of 2 tasks have joined")
  const [next] = (await here.json("report")).entries.filter(({ change }) => change)
  expect([states(next), await here.subjects(next)]).toEqual([
    ["kept", "kept", "kept", "joined", "joined"],
    ["Query", "Last"],
  ])
  await here.perks("keep", next.run)
  expect(here.read("TODO.md")).not.toContain("[ ]")
  await here.perks("undo", next.run)
  expect(here.read("TODO.md").match(/\[.\]/g).join("")).toBe("[x][x][x][ ][ ]")
})

test("discarding a task rebuilds the branch without those that wait for it, and an undo brings all back", async () => {
  const here = await project(
    list("Add one", "Add two --after 1", "Add three", "Add four"),
    {
      one: does(adds("one")),
      two: does(adds("two")),
      three: does(adds("three")),
      four: does(adds("four", ". ./more/one.sh; one")),
    },
    { runs: { max_parallel: 1 } },
  )
  const { id, tasks } = await here.json("backlog", "TODO.md")
  const { dropped, backlog } = await here.json("discard", tasks[0].run)
  // The fourth needs the first, although the list does not say so.
  expect([dropped, states(backlog)]).toEqual([
    [1, 2],
    ["discarded", "discarded", "joined", "does not fit"],
  ])
  expect([await here.subjects(backlog), await here.wasAlwaysGreen(backlog)]).toEqual([["Add three"], true])
  expect(states((await here.json("undo", tasks[0].run)).backlog)).toEqual([
    "joined",
    "joined",
    "joined",
    "does not fit",
  ])
  expect(await here.json("resume", id)).toMatchObject({ outcome: "done" })
  expect(here.model.requests).toHaveLength(8)

  await here.perks("discard", id)
  expect((await here.perks("resume", id)).stderr).toContain("has been discarded")
  expect(await here.sh("git branch --list 'perks/*'")).toBe("")
})

test("a rebase moves the whole branch onto the user's later work", async () => {
  const here = await project(list("Add one", "Note"), {
    one: does(adds("one")),
    Note: [...does("echo agent >> notes.txt"), ...does("sed -i '/^[<=>]/d' notes.txt")],
  })
  const { id } = await here.json("backlog", "TODO.md")
  await here.sh("echo mine >> notes.txt; git commit -qam Mine")
  expect(await here.json("keep", id, "--commit")).toMatchObject({ code: "conflict" })
  expect(await here.json("rebase", id)).toMatchObject({ id, outcome: "done" })
  expect(await here.json("keep", id, "--commit")).toMatchObject({ commits: { length: 2 } })
  expect(here.read("notes.txt")).toBe("start\nmine\nagent\n")
})

test("a check that fails at the start is named in the evening, and counts from when it first passes", async () => {
  const here = await project(
    list('Add one --check "test -f more/one.sh"', "Remove", "Worsen", "Mend", "Break"),
    {
      one: does(adds("one")),
      Remove: does("mv more other; sed -i s/more/other/ test/one.sh"),
      Worsen: does("sed -i s/'* 2'/'* 3'/ lib.sh"),
      Mend: does(EDITS.mend),
      Break: does(EDITS.break),
    },
    { runs: { max_parallel: 1 } },
  )
  await here.sh(`${EDITS.break}; git commit -qam Break`)
  const { id, stderr } = await here.json("backlog", "TODO.md", "--detach")
  expect(stderr).toMatch(/Before the work, `.\/check` exited with 1.*fails already/s)
  await here.perks("watch", id)
  const result = await here.json("show", id)
  expect([states(result), result.verification.verdict]).toEqual([
    ["joined", "not accepted", "not accepted", "joined", "not accepted"],
    "verified",
  ])
})
