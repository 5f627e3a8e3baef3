import { expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { adds, asks, DONE, does, useBacklogs } from "../backlog/backlog.fixture.ts"
import { bash } from "../runs/runs.fixture.ts"
import { EDITS } from "../runs/shop.fixture.ts"
import { createSite } from "./site.ts"

setDefaultTimeout(120_000)
const project = useBacklogs()

/** The text of a page, with changed words in brackets, up to the part that is folded. */
const textOf = async (response) =>
  (await response.text())
    .replace(/<mark>(.*?)<\/mark>/g, "[$1]")
    .replace(/<\/?span[^>]*>/g, "")
    .replace(/(<[^>]*>|\s)+/g, " ")

const pageOf = async ({ env, directory }, id) =>
  textOf(await createSite(env, directory)(new Request(`http://localhost/run?id=${id}`)))

/** Sends a form, and returns the text of its notice once the action has ended. */
async function act({ env, directory }, body) {
  const site = createSite(env, directory)
  const { headers } = await site(new Request("http://localhost/act", { method: "POST", body }))
  return waitFor(
    async () => {
      const page = await (await site(new Request(new URL(headers.get("location"), "http://localhost")))).text()
      const [notice] = /<div id="notice".*<\/main>/s.exec(page)
      return !notice.includes('data-state="busy"') && textOf(new Response(notice))
    },
    "the action to end",
    100_000,
  )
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
  const { id, tasks } = await here.json("backlog", "TODO.md")
  const [{ run }] = tasks
  await here.perks("reply", run, "Make it shorter")
  expect(await pageOf(here, run)).toMatch(/Make it shorter .* Changed since your reply .* echo 1; \[:\]/)
  expect(await pageOf(here, run)).toContain("Drop this task")
  await here.perks("keep", id)
  expect(await pageOf(here, run)).not.toContain("Drop this task")
})

test("a task that changed tests stands out, further work hides none of it, and nothing is kept while that runs", async () => {
  const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()]
  function held() {
    asked.resolve()
    return answer.promise
  }
  const here = await project("- [ ] Rename it\n", {
    Rename: [...does(EDITS.rename), held, DONE, ...does(adds("two"))],
  })
  const { id, tasks } = await here.json("backlog", "TODO.md")
  expect(await pageOf(here, id)).toMatch(/Keep as commits .* Rename it It had to change existing tests/)

  const reply = here.json("reply", tasks[0].run, "Add one")
  await asked.promise
  const meanwhile = await pageOf(here, id)
  answer.resolve(bash(adds("one")))
  await here.perks("reply", (await reply).id, "Add two")
  expect(meanwhile).not.toContain("Keep as")
  expect(await pageOf(here, tasks[0].run)).toMatch(
    /two\.sh .* An earlier change verified .* An earlier change tests changed .* failed .* your own tests.*: not ok: test\/add\.sh/,
  )
  await here.sh("echo mine > other; git add other; git commit -qm Mine")
  await here.perks("rebase", id)
  expect(await pageOf(here, tasks[0].run)).toContain("An earlier change tests changed")
})

test("a reply that fails does not show the earlier answer as its own", async () => {
  const here = await project("", {})
  here.model.script(asks("Which colour?"), { error: { status: 401, message: "Wrong key" } })
  const { id } = await here.json("run", "/goal Paint it")
  await here.perks("reply", id, "Green")
  expect((await pageOf(here, id)).split("You Green")[1]).toMatch(/^ The agent failed (?!.*Which colour).*Wrong key/)
})

test("a change that fails is refused with the ways on, and the undo of a commit is what the command says", async () => {
  const here = await project("", {})
  here.model.script(bash(EDITS.break))
  const { id } = await here.json("run", "Subtract")
  expect(await act(here, `action=commit&id=${id}`)).toMatch(/It breaks the tests.* Rebase Keep without the check/)
  expect(await act(here, `action=commit&id=${id}&check=no`)).toMatch(/It is the commit .* Undo Close/)
  expect(await pageOf(here, id)).toContain("Undo the keep")
  const head = await here.sh(
    "git log -1 --format='Mine%n%n%b' | git commit -q --amend -F -; git rev-parse --short=12 HEAD",
  )
  expect(await act(here, `action=undo&id=${id}`)).toContain(`git revert ${head.trim()}`)
})

test("a task is not offered for a drop while its backlog is at work, which would refuse it", async () => {
  async function look() {
    const [{ tasks }] = (await here.json("ps")).filter(({ tasks }) => tasks)
    seen.push(await pageOf(here, tasks[0].run))
    return bash(adds("two"))
  }
  const seen = []
  const here = await project("- [ ] Add one\n- [ ] Add two --after 1\n", { one: does(adds("one")), two: [look, DONE] })
  await here.json("backlog", "TODO.md")
  expect(seen).toEqual([expect.stringMatching(/^(?!.*Drop this task).*It can be dropped once that has ended/)])
})
