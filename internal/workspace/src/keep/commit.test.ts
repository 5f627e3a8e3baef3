import { expect, setDefaultTimeout, test } from "bun:test"
import { readRow } from "@agent-perks/ledger"
import { undoChange } from "../changes.ts"
import { commitMessage } from "../message.ts"
import { FILES, keepChange, LINES, STATE, useProjects } from "../project.fixture.ts"

setDefaultTimeout(120_000)
const project = useProjects()

const edit = (from, to) => `sed -i.bak s/${from}/${to}/ a.txt; rm a.txt.bak`
const hook = (name, script) =>
  `printf '#!/bin/sh\\n%s\\n' '${script}' > .git/hooks/${name}; chmod +x .git/hooks/${name}`

test("a commit is the user's, holds the agent's change alone, and leaves staged and unstaged work as it was", async () => {
  const here = await project()
  await here.sh(`${edit("one", "staged")}; echo s > s.txt; git add -A; ${edit("four", "unstaged")}; echo u | tee u.txt > i.txt; git add -N i.txt
    mkdir -p .git/hooks; ${hook("commit-msg", 'echo Hooked: yes >> "$1"')}
    printf '#!/bin/sh\\ncat >/dev/null; printf "\\\\n[GNUPG:] SIG_CREATED \\\\n" >&2; echo signature\\n' > ~/sign; chmod +x ~/sign
    git config commit.gpgSign true; git config gpg.program ~/sign`)
  const own = "git status -s; git diff --cached -U0 | grep '^[+-]'; git diff -U0 | grep '^[+-]'"
  const before = await here.sh(own)
  const { row } = await here.run(`${edit("seven", "agent")}; rm b.txt; echo c > c.txt`)
  const { commits } = await keepChange(here.ledger, row, { commit: true })
  expect(await here.sh(own)).toBe(before)
  expect(await here.sh("git show --format='%H %an %cn%n%B' --name-status --no-renames; git show HEAD:a.txt")).toBe(
    `${commits[0]} Test Test\nWork\n\nPerks-Run: ${row.id}\nHooked: yes\n\n\nM\ta.txt\nD\tb.txt\nA\tc.txt\n${LINES.replace("seven", "agent")}`,
  )
  expect(await here.sh("git cat-file commit HEAD")).toContain("gpgsig signature")
  expect(await undoChange(here.ledger, readRow(here.ledger, row.id))).toMatchObject({
    undone: null,
    revert: `git revert ${commits[0].slice(0, 12)}`,
  })
})

test("a hook that fails, even after rewriting a file, leaves everything as it was", async () => {
  const here = await project()
  const { row } = await here.run(`${edit("seven", "agent")}; mkdir d; echo c > d/c.txt`)
  await here.sh(
    `${edit("one", "mine")}; mkdir -p .git/hooks; ${hook("pre-commit", "echo tidy >> a.txt; echo Not tidy; exit 1")}`,
  )
  const before = await here.sh(`${STATE}; ${FILES}`)
  await expect(keepChange(here.ledger, row, { commit: true })).rejects.toThrow(/Not tidy\n.*edited meanwhile: a.txt/s)
  expect(await here.sh(`${STATE}; ${FILES}`)).toBe(before)
  await here.sh(hook("pre-commit", "echo tidy >> d/c.txt; git add d"))
  expect((await keepChange(here.ledger, row, { commit: true })).warnings.join()).toContain(
    "changed the commit, in: d/c.txt",
  )
  expect(await here.sh("git status -s; git show HEAD:d/c.txt")).toBe(" M a.txt\nc\ntidy\n")
})

test("a change that builds on uncommitted work is not committed", async () => {
  const here = await project()
  await here.sh("echo draft > draft.txt")
  const { row } = await here.run("echo more >> draft.txt")
  await expect(keepChange(here.ledger, row, { commit: true })).rejects.toMatchObject({
    code: "builds-on-uncommitted",
    conflicts: ["draft.txt"],
  })
  await here.sh("git add -A; git commit -qm Draft")
  await keepChange(here.ledger, row, { commit: true })
  expect(await here.sh("git status -s; git show HEAD:draft.txt")).toBe("draft\nmore\n")
})

test.each([
  ["Fix the cart.", "Fix the cart"],
  ["Fix the cart. It drops the tax.", "Fix the cart\n\nIt drops the tax."],
  ["Support e.g. Safari:\n# Steps\n- one", "Support e.g. Safari\n\n# Steps\n- one"],
])("the message for %j", (task, message) => {
  expect(commitMessage(task, "abc")).toBe(`${message}\n\nPerks-Run: abc\n`)
})

test.each([
  ["commit-msg", 'echo "chore: other words" > "$1"'],
  ["post-commit", 'test -n "$AGAIN" || AGAIN=1 git commit -q --amend -m Other'],
])("a commit is known although a %s hook has replaced its message", async (name, script) => {
  const here = await project()
  const { row } = await here.run(`${edit("seven", "agent")}; echo c > c.txt`)
  await here.sh(`mkdir -p .git/hooks; ${hook(name, script)}`)
  const { commits } = await keepChange(here.ledger, row, { commit: true })
  expect(await here.sh("git status -s; git rev-parse HEAD")).toBe(`${commits[0]}\n`)
})

test.each(["git add a.txt", "git add -A"])("a hook with `%s` cannot commit the user's own work", async (script) => {
  const here = await project()
  const { row } = await here.run(edit("seven", "agent"))
  await here.sh(`${edit("one", "mine")}; echo d > draft.txt; mkdir -p .git/hooks; ${hook("pre-commit", script)}`)
  const before = await here.sh(`${STATE}; ${FILES}`)
  await expect(keepChange(here.ledger, row, { commit: true })).rejects.toThrow(/your own uncommitted work.*a.txt/)
  expect(await here.sh(`${STATE}; ${FILES}`)).toBe(before)
})

test("a hook may format a file with the user's edits, if it sets those aside first", async () => {
  const here = await project()
  const { row } = await here.run(edit("seven", "agent"))
  const format = `git diff > ~/mine; git checkout -q a.txt; ${edit("agent", "AGENT")}; git add a.txt; git apply ~/mine`
  await here.sh(`${edit("one", "mine")}; mkdir -p .git/hooks; ${hook("pre-commit", format)}`)
  await keepChange(here.ledger, row, { commit: true })
  expect(await here.sh("git status -s; git show HEAD:a.txt")).toBe(` M a.txt\n${LINES.replace("seven", "AGENT")}`)
})

test("a hook's long complaint is shown from its start", async () => {
  const here = await project()
  const { row } = await here.run("echo c > c.txt")
  await here.sh(`mkdir -p .git/hooks; ${hook("pre-commit", "echo First error; seq 400; exit 1")}`)
  await expect(keepChange(here.ledger, row, { commit: true })).rejects.toThrow(/First error.*400\n.*without --commit/s)
})
