import { expect, setDefaultTimeout, test } from "bun:test"
import { adds, DONE, does, useBacklogs } from "../backlog/backlog.fixture.ts"
import { bash } from "../runs/runs.fixture.ts"
import { createSite } from "./site.ts"

setDefaultTimeout(120_000)
const project = useBacklogs()

/** The text of a run's page, with changed words in brackets, up to the part that is folded. */
async function pageOf({ env, directory }, id) {
  const markup = await (await createSite(env, directory)(new Request(`http://localhost/run?id=${id}`))).text()
  return markup
    .replace(/<mark>(.*?)<\/mark>/g, "[$1]")
    .replace(/<\/?span[^>]*>/g, "")
    .replace(/(<[^>]*>|\s)+/g, " ")
}

test("a run and its reply are one page, which leads with what has changed since the reply", async () => {
  const here = await project("", {})
  here.model.script(bash("echo 'one red apple' > a.txt; echo pear > b.txt"), "I wrote two files.")
  const first = await here.json("run", "Write about fruit")
  here.model.script(bash("sed -i s/red/green/ a.txt"), "It is green now.")
  const second = await here.json("reply", first.id, "Another colour")

  const page = await pageOf(here, first.id)
  expect(page).toBe(await pageOf(here, second.id))
  expect(page).toMatch(/You Write about fruit .* I wrote two files\. You Another colour .* It is green now/)
  expect(page).toMatch(/Changed since your reply .* one \[red\] apple .* one \[green\] apple The whole change/)
  expect([page.includes("pear"), page.match(/Keep as files/g).length]).toEqual([false, 1])
})

test("the same holds for a task that has joined its backlog", async () => {
  const here = await project("- [ ] Add one\n- [ ] Add two\n", {
    one: [...does(adds("one", "echo 1; true")), bash("sed -i s/true/:/ more/one.sh"), DONE],
    two: does(adds("two")),
  })
  const [{ run }] = (await here.json("backlog", "TODO.md")).tasks
  await here.perks("reply", run, "Make it shorter")
  expect(await pageOf(here, run)).toMatch(/Make it shorter .* Changed since your reply .* echo 1; \[:\]/)
})
