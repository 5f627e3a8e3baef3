// A backlog in the real OpenCode. `night.test.ts` has its logic, on the scripted backend.
import { expect, setDefaultTimeout, test } from "bun:test"
import { adds, asks, does, states, useBacklogs } from "./backlog.fixture.ts"

setDefaultTimeout(180_000)
const project = useBacklogs()

test("a list becomes one branch, through an outage and a question, and one keep commits it", async () => {
  const outage = { error: { status: 503, headers: { "retry-after": "1" } } }
  const here = await project(
    "Use plain sh.\n\n- [ ] Add a --quiet one\n  - Call it with --force.\n- [ ] Ask --after 1\n",
    { one: [outage, ...does(adds("one"))], Ask: [asks("Which?"), ...does(adds("ask", ". ./more/one.sh; one"))] },
    { scripted: false },
  )
  const { id, tasks } = await here.json("backlog", "TODO.md")
  expect(states({ tasks })).toEqual(["joined", "blocked"])
  expect(here.asked.one[0].raw).toMatch(/Call it with --force.*Use plain sh/s)
  const { limits } = await here.json("show", tasks[0].run)
  expect([limits.maxTurns, Math.floor(limits.timeoutMs / 3_600_000)]).toEqual([41, 2])

  await here.perks("reply", tasks[1].run, "The first")
  expect(await here.json("keep", id, "--commit")).toMatchObject({ kept: true })
  expect(await here.sh("git log --format=%s; ./check | head -1")).toBe("Ask\nAdd a --quiet one\nStart\n# pass 4\n")
  // The check has run once at the start, three times for each task, and once just now.
  expect([here.model.requests.length, here.checks()]).toEqual([6, 8])
})
