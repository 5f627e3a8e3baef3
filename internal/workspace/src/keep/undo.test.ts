import { afterEach, expect, setDefaultTimeout, setSystemTime, test } from "bun:test"
import { dismissRow, readRow, waitingRows } from "@agent-perks/ledger"
import { diffOf, discardChange, otherDiffsOf, recogniseChanges, undoChange } from "../changes.ts"
import { keepChange, LINES, useProjects } from "../project.fixture.ts"

setDefaultTimeout(120_000)
const project = useProjects()
afterEach(() => setSystemTime())

const undo = ({ ledger }, id, options) => undoChange(ledger, readRow(ledger, id), options)
const PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"

test("an undo spares later edits, and refuses to lose one on the kept lines", async () => {
  const here = await project()
  const { id, row } = await here.run("echo eight >> a.txt; echo c > c.txt")
  await keepChange(here.ledger, row)
  await here.sh(`sed -i.bak s/one/later/ a.txt; rm a.txt.bak; echo mine >> c.txt; ${PRUNE}`)
  expect(await diffOf(here.ledger, readRow(here.ledger, id))).toContain("+eight")
  await expect(undo(here, id)).rejects.toMatchObject({ code: "conflict", files: ["c.txt"] })
  expect(await undo(here, id, { withConflicts: true })).toMatchObject({ undone: "keep", conflicts: ["c.txt"] })
  expect([here.read("a.txt"), here.read("c.txt")]).toEqual([
    LINES.replace("one", "later"),
    expect.stringContaining("c\nmine\n"),
  ])
  await here.sh("rm c.txt")
  await keepChange(here.ledger, row)
  expect(here.read("c.txt")).toBe("c\n")
})

test("a discard names every branch, whose diffs can still be read, and an undo brings them all back", async () => {
  const here = await project()
  const { id, row } = await here.run(
    "git checkout -qb own; echo x > x.txt; git add -A; git commit -qm X; git checkout -q -; echo c > c.txt",
  )
  const before = await here.sh("git for-each-ref")
  expect((await discardChange(here.ledger, row)).branches).toEqual([`perks/${id}`, `perks/${id}-2`])
  expect(await here.sh(`${PRUNE}; git branch --list 'perks/*'`)).toBe("")
  expect(await otherDiffsOf(here.ledger, readRow(here.ledger, id))).toEqual([
    { branch: `perks/${id}-2`, diff: expect.stringMatching(/^diff --git a\/x.txt.*\+x$/s) },
  ])
  expect(await undo(here, id)).toMatchObject({ undone: "discard" })
  expect(await here.sh("git for-each-ref")).toBe(before)
})

test("a dismissal hides no change, and is taken back before the keep that came earlier", async () => {
  const here = await project()
  const { id, row } = await here.run("echo c > c.txt")
  dismissRow(here.ledger, row)
  expect(waitingRows(here.ledger).map((waiting) => waiting.id)).toEqual([id])
  expect((await undo(here, id)).undone).toBe("dismissal")
  await expect(undo(here, id)).rejects.toThrow("nothing to undo")
  await keepChange(here.ledger, row)
  dismissRow(here.ledger, row)
  expect([(await undo(here, id)).undone, (await undo(here, id)).undone]).toEqual(["dismissal", "keep"])
})

test("after 30 days there is no undo, and the next discard deletes what was saved for it", async () => {
  const here = await project()
  const [old, next] = [await here.run("echo c > b.txt"), await here.run("echo d > d.txt")]
  await keepChange(here.ledger, old.row)
  setSystemTime(Date.now() + 32 * 86_400_000)
  await expect(undo(here, old.id)).rejects.toThrow("over 30 days ago")
  await discardChange(here.ledger, next.row)
  expect(await here.sh("git for-each-ref refs/perks; ls ~/.local/share/tfcode/replaced-files")).not.toContain(old.id)
})

const CHANGE = "echo eight >> a.txt; echo c > c.txt"
const isWaiting = async ({ ledger }, id) => {
  await recogniseChanges(ledger)
  return waitingRows(ledger).some((row) => row.id === id)
}

test.each(["git revert --no-edit HEAD", "git reset -q --hard HEAD~", "git reset -q HEAD~"])(
  "after `%s`, an undo has a committed change wait again",
  async (command) => {
    const here = await project()
    const { id, row } = await here.run(CHANGE)
    await keepChange(here.ledger, row, { commit: true })
    await here.sh(`${command}; ${PRUNE}`)
    expect(await undo(here, id)).toMatchObject({ undone: "keep" })
    expect([await here.sh("git status -s"), await isWaiting(here, id)]).toEqual(["", true])
    await keepChange(here.ledger, row)
    expect(here.read("c.txt")).toBe("c\n")
  },
)

test("the revert that an undo prints works after an amend, and from another branch", async () => {
  const here = await project()
  const { id, row } = await here.run(CHANGE)
  await keepChange(here.ledger, row, { commit: true })
  await here.sh(`git commit -q --amend --no-edit --date=2020-01-01T00:00; git checkout -qb other HEAD~; ${PRUNE}`)
  await here.sh(`export GIT_EDITOR=true; ${(await undo(here, id)).revert}`)
  expect(await here.sh("git diff other; git rev-list --count HEAD")).toBe("3\n")
})

test("a merge by hand that is reverted, or was only tried on a branch, can still be kept", async () => {
  const here = await project()
  const { id, row } = await here.run(CHANGE)
  await here.sh(`git checkout -qb try perks/${id}`)
  expect(await isWaiting(here, id)).toBe(false)
  await here.sh("git checkout -q -")
  await expect(keepChange(here.ledger, row)).rejects.toThrow(`perks undo ${id}`)
  await undo(here, id)
  await here.sh(`git merge -q perks/${id}; git revert --no-edit HEAD`)
  expect(await isWaiting(here, id)).toBe(true)
  await keepChange(here.ledger, row)
  expect(here.read("c.txt")).toBe("c\n")
})

test.each(["git add -A", "git add -A; git commit -qm Mine"])(
  "an undo after `%s` says that git still has the change, which waits",
  async (command) => {
    const here = await project()
    const { id, row } = await here.run(CHANGE)
    await keepChange(here.ledger, row)
    await here.sh(command)
    expect((await undo(here, id)).warnings).toEqual([expect.stringMatching(/staged or committed.*a.txt, c.txt$/)])
    expect([here.read("a.txt"), await isWaiting(here, id)]).toEqual([LINES, true])
    await keepChange(here.ledger, row)
    expect(here.read("c.txt")).toBe("c\n")
  },
)

test("an undo on another branch is not used up", async () => {
  const here = await project()
  const { id, row } = await here.run(CHANGE)
  await keepChange(here.ledger, row)
  await here.sh("git stash -qu; git checkout -qb other")
  await expect(undo(here, id)).rejects.toMatchObject({ code: "other-branch" })
  await here.sh("git checkout -q -; git stash pop -q")
  expect([(await undo(here, id)).warnings, await here.sh("git status -s")]).toEqual([[], ""])
})
