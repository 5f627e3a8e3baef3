// What a clone starts from: the checkout as it was submitted, and nothing of the run before.
import { expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { readRow } from "@agent-perks/ledger"
import { workspacesFolder } from "./folder.ts"
import { LINES, useProjects } from "./project.fixture.ts"
import { captureStart, uncollectedRuns } from "./start.ts"

setDefaultTimeout(60_000)
const project = useProjects()

test("a run that has waited starts from the checkout as it was, whatever the user has done since", async () => {
  const here = await project({ ".env": "A=1\n" })
  await here.sh("echo submitted >> a.txt; echo draft > draft.txt")
  const waiting = await here.submit()
  await here.sh(
    `echo broken > a.txt; rm draft.txt .gitignore; git commit -qam Broken; git checkout -q --orphan other
     git commit -qm Other; git gc -q --prune=now`,
  )
  const { output, change, hasUncommitted } = await waiting.run("cat a.txt draft.txt .env; echo c > c.txt")
  expect([output, change.paths, hasUncommitted]).toEqual([`${LINES}submitted\ndraft\nA=1\n`, ["c.txt"], true])
})

test("a clean run that has waited gets the settings that have been committed since", async () => {
  const here = await project({ "opencode.json": "{}" })
  const waiting = await here.submit({ clean: true })
  await here.sh(`echo '{ "model": "a/b" }' > opencode.json; echo later > b.txt; git commit -qam Later`)
  expect((await waiting.run("cat opencode.json b.txt")).output).toBe('{ "model": "a/b" }\nb\n')
})

test("a run that never gets a workspace leaves nothing, and there is no start outside git", async () => {
  const here = await project()
  await here.sh("echo mine >> a.txt")
  const { id } = await here.submit()
  expect([uncollectedRuns(here.ledger), here.folders()]).toEqual([[id], [id]])
  expect(await here.collect(id)).toEqual({ warnings: [] })
  expect(await captureStart(here.ledger, { run: "x", directory: here.home, env: here.env })).toBeUndefined()
  expect([uncollectedRuns(here.ledger), here.folders()]).toEqual([[], []])
})

test("a folder's name that is taken is not used twice", async () => {
  const here = await project()
  const first = await (await here.submit({ name: "same" })).work("echo one > c.txt")
  const second = await here.run("test ! -e c.txt", { name: "same" })
  expect(first.directory).toContain("/same/")
  expect(second.directory).toContain(`/${readRow(here.ledger, second.id).details.workspace}/`)
  expect(await here.sh("cat c.txt", first.directory)).toBe("one\n")
})

test.each([
  ": > index",
  ": > pristine",
  ": > last-copy.json",
  "rm last-copy.json",
  "rm -r clone",
  "touch pristine.lock",
])("a spare clone that is damaged by `%s` costs no run", async (damage) => {
  const here = await project()
  await here.run("echo left > c.txt")
  await here.sh(damage, join(workspacesFolder(here.env), here.folders()[0]))
  const { output, change } = await here.run("ls; echo d > d.txt")
  expect([output, change.paths]).toEqual(["a.txt\nb.txt\n", ["d.txt"]])
})

test.each([
  ["line endings and a folder's mode", "printf 'echo ok\\r\\n' > test.sh; chmod 555 src node_modules/dep", true],
  ["a file's mode", "sleep 1.1; chmod 444 b.txt", true],
  ["a folder that has become a link", "mv src real; ln -s real src", false],
])("the next run inherits nothing that git overlooks: %s", async (_, script, isReused) => {
  const here = await project({
    ".gitattributes": "* text=auto\n",
    "test.sh": "echo ok\n",
    "src/s.txt": "s\n",
    "node_modules/dep/index.js": "",
  })
  const look = "cat test.sh src/s.txt; ls -ld src b.txt node_modules/dep | cut -c 1-10"
  const first = await here.run(`${look}; ${script}`)
  await here.sh("touch marker", join(workspacesFolder(here.env), here.folders()[0]))
  const second = await here.run(`${look}; test ${isReused ? "" : "!"} -e ../../marker`)
  expect(second.output).toBe(first.output)
})

test("a start that nobody has collected for weeks is deleted, and a recent one stays", async () => {
  const here = await project()
  await here.sh("echo mine >> a.txt")
  const [old, recent] = [await here.submit(), await here.submit()]
  await here.sh(`touch -t 202001010000 starts/${old.id}`, workspacesFolder(here.env))
  await here.run("true")
  expect(here.folders()).toEqual([expect.stringMatching(/^spare-/), recent.id])
})

test("if the starting commit is pruned while the agent works, its files stay where the error says", async () => {
  const here = await project()
  await here.sh("echo dropped >> a.txt; git commit -qam Dropped")
  const { id, work } = await here.submit()
  const { directory } = await work("echo work > c.txt")
  await here.sh("git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now")
  const result = await here.collect(id).catch((error) => error.message)
  expect(result).toContain(`is still in ${directory}`)
  expect(await here.sh("cat c.txt", directory)).toBe("work\n")
})
