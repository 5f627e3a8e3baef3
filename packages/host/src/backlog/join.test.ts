import { expect, setDefaultTimeout, test } from "bun:test"
import { openLedger, readRow } from "@agent-perks/ledger"
import { DOLLAR } from "../runs/runs.fixture.ts"
import { EDITS } from "../runs/shop.fixture.ts"
import { adds, does, list, states, useBacklogs } from "./backlog.fixture.ts"

setDefaultTimeout(120_000)
const project = useBacklogs()

test("changes that wait together are checked together, and bisected to find the one that does not fit", async () => {
  const names = ["one", "two", "caller", "four", "five"]
  const here = await project(
    list(...names.map((name) => `Add ${name}`)),
    {
      ...Object.fromEntries(names.map((name) => [name, does(adds(name))])),
      caller: [...does(adds("caller", "add 0 1")), ...does("sed -i s/add/sum/ more/caller.sh")],
    },
    { runs: { max_parallel: 1 } },
  )
  const { id } = await here.json("backlog", "TODO.md")
  await here.sh(`${EDITS.rename}; git commit -qam Rename`)

  // A rebase has all the changes wait at once, in their order.
  const result = await here.json("rebase", id)
  const steps = result.stderr.match(/checking|Task \d (has joined|goes back)/g)
  // After the new base: all five fail, two pass, and three fail.
  expect(steps.slice(0, 7)).toEqual([
    ...Array(4).fill("checking"),
    "Task 1 has joined",
    "Task 2 has joined",
    "Task 3 goes back",
  ])
  expect(steps.slice(-3)).toEqual(["checking", "Task 4 has joined", "Task 5 has joined"])
  expect([states(result), here.model.requests.length]).toEqual([Array(5).fill("joined"), 12])
  expect(await here.subjects(result)).toEqual(names.map((name) => `Add ${name}`))
})

test("a change that goes back to its run is held to its item's cap", async () => {
  const here = await project(list("Note --max-cost 0.5"), {
    Note: [...does("echo agent >> notes.txt"), ...does("sed -i '/^[<=>]/d' notes.txt", DOLLAR)],
  })
  const { id } = await here.json("backlog", "TODO.md")
  await here.sh("echo mine >> notes.txt; git commit -qam Mine")
  expect([states(await here.json("rebase", id)), here.model.requests.length]).toEqual([["out of budget"], 3])
})

test("further work goes into its task's commit, and leaves the branch with it", async () => {
  const here = await project(
    list("Add one", "Add two"),
    {
      one: [...does(adds("one")), ...does("echo '# One' >> more/one.sh"), ...does("echo '# Uno' >> more/one.sh")],
      two: does(adds("two")),
    },
    { runs: { max_parallel: 1 } },
  )
  const { id } = await here.json("backlog", "TODO.md")
  const runOfFirst = async () => (await here.json("show", id)).tasks[0].run
  for (const words of ["Comment it", "In Spanish too"]) await here.perks("reply", await runOfFirst(), words)
  const result = await here.json("show", id)
  expect(await here.subjects(result)).toEqual(["Add one", "Add two"])
  expect(await here.sh(`git show ${result.change.branch}~:more/one.sh`)).toEndWith("# One\n# Uno\n")

  const run = await runOfFirst()
  const { backlog } = await here.json("discard", run)
  expect([backlog.tasks.map(({ joined }) => joined), await here.subjects(backlog)]).toEqual([
    [false, true],
    ["Add two"],
  ])
  await here.perks("undo", run)
  expect(await here.json("keep", id, "--commit")).toMatchObject({ commits: { length: 2 } })
  expect(here.read("more/one.sh")).toEndWith("# One\n# Uno\n")
})

test("further work that needs a later task is a commit of its own, so that each commit passes", async () => {
  const here = await project(
    list("Add one", "Add two"),
    { one: [...does(adds("one")), ...does(adds("more", ". ./more/two.sh; two"))], two: does(adds("two")) },
    { runs: { max_parallel: 1 } },
  )
  const { id, tasks } = await here.json("backlog", "TODO.md")
  await here.perks("reply", tasks[0].run, "Call the second")
  expect(await here.subjects(await here.json("show", id))).toEqual(["Add one", "Add two", "Call the second"])
})

test("a task that had to change tests says so after further work, and after its branch is built again", async () => {
  const here = await project(list("Rename it"), { Rename: [...does(EDITS.rename), ...does(adds("two"))] })
  const { id, tasks } = await here.json("backlog", "TODO.md")
  const reply = await here.json("reply", tasks[0].run, "Add one more")
  await here.sh("echo x > other; git add other; git commit -qm Other")
  await here.perks("rebase", id)
  expect(await here.json("show", id)).toMatchObject({
    verification: { verdict: "tests-changed" },
    tasks: [{ verdict: "tests-changed", joined: true }],
  })
  expect(readRow(openLedger(here.env), reply.id).details.change.files).toBe(4)
})
