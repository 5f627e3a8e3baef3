// The clone and its way back, with a shell in place of the agent.
import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readdirSync, symlinkSync } from "node:fs"
import { join, relative } from "node:path"
import { readRow } from "@agent-perks/ledger"
import { diffOf, discardChange } from "./changes.ts"
import { keepChange, LINES, STATE, useProjects } from "./project.fixture.ts"

setDefaultTimeout(60_000)
const project = useProjects()

test("the clone has the uncommitted work, the diff has only the agent's, and the checkout is untouched", async () => {
  const here = await project()
  await here.sh(
    "echo stashed > b.txt; git stash -q; sed -i.bak s/one/mine/ a.txt; rm a.txt.bak b.txt; echo n > 'né w'; git add a.txt",
  )
  const before = await here.sh(STATE)
  const { output, row, change } = await here.run(
    "ls; head -1 a.txt; git status -s; echo c > c.txt; git add -A; git commit -qm Agent; echo eight >> a.txt",
  )
  expect(output).toBe("a.txt\nné w\nmine\n")
  expect(await here.sh(STATE)).toBe(before)
  expect(change).toMatchObject({ branch: `perks/${row.id}`, paths: ["a.txt", "c.txt"], added: 2, removed: 0 })
  expect(await diffOf(here.ledger, row)).not.toContain("mine\n+")
  expect(await here.sh(`git log --format=%s -3 ${change.branch}`)).toBe(
    "Work\nAgent\nUncommitted work in the checkout\n",
  )
})

test("a run that changes nothing leaves nothing in the repository", async () => {
  const here = await project()
  await here.sh("echo mine >> a.txt")
  const listing = () => here.sh("find .git -type f | sort")
  const before = await listing()
  expect((await here.run("mkdir build; echo x > build/out")).change).toBeUndefined()
  expect(await listing()).toBe(before)
})

test("keeping merges with later edits and leaves the index alone, and a conflict changes nothing", async () => {
  const here = await project()
  const first = await here.run(
    "sed -i.bak s/seven/agent/ a.txt; rm a.txt.bak b.txt; mkdir d; printf '\\0\\1' > d/bin; chmod +x d/bin",
  )
  const second = await here.run("sed -i.bak s/one/agent/ a.txt; rm a.txt.bak; echo x > new.txt")
  const third = await here.run("echo theirs > local.cfg")
  await here.sh("sed -i.bak s/one/mine/ a.txt; rm a.txt.bak; echo local.cfg >> .gitignore; echo mine > local.cfg")
  const index = await here.sh("git ls-files -s")
  await keepChange(here.ledger, first.row)
  expect(here.read("a.txt")).toBe(LINES.replace("one", "mine").replace("seven", "agent"))
  expect(await here.sh("test -x d/bin; test ! -e b.txt; git ls-files -s")).toBe(index)
  await expect(keepChange(here.ledger, readRow(here.ledger, first.id))).rejects.toThrow("has been kept")

  const before = await here.sh(STATE)
  await expect(keepChange(here.ledger, second.row)).rejects.toMatchObject({ code: "conflict", conflicts: ["a.txt"] })
  await expect(keepChange(here.ledger, third.row)).rejects.toMatchObject({
    code: "in-the-way",
    conflicts: ["local.cfg"],
  })
  expect([await here.sh(STATE), here.read("local.cfg")]).toEqual([before, "mine\n"])
  for (const { row } of [second, third]) await discardChange(here.ledger, row)
  expect(await here.sh("git for-each-ref refs/heads/perks refs/perks/base")).toBe("")
})

test("dependencies, env files, settings and included files are its own copies, and the next workspace has nothing left over", async () => {
  const here = await project({ ".worktreeinclude": "local/data\n", "packages/lib/index.js": "lib" })
  const ignored = { ".env": "A=1", "build/out": "", "local/data": "data", "local/other": "", "local/key": "key" }
  here.write({
    ...ignored,
    "node_modules/dep/index.js": "dep",
    "node_modules/gone/x": "",
    "tfcode.json": { key: "{file:local/key}" },
  })
  await here.sh('ln -s "$PWD/packages/lib" node_modules/lib')
  const listing = "find . -name .git -prune -o -type f -print | sort | xargs grep -H '^' || true"
  const first = await here.run(
    `${listing}; echo changed > node_modules/lib/index.js
     printf DEP > node_modules/dep/index.js; echo B=2 > .env; echo x > node_modules/extra; mkdir build; echo x > build/left
     echo x > left.txt; rm .gitignore; git branch left; git config alias.left status`,
  )
  expect(first.output).toMatch(
    /\.env:A=1[\s\S]*local\/data:data\n\.\/local\/key:key\n\.\/node_modules\/dep\/index.js:dep[\s\S]*tfcode\.json/,
  )
  expect(first.change.paths).toEqual([".gitignore", "build/left", "left.txt", "packages/lib/index.js"])
  expect(["packages/lib/index.js", "node_modules/dep/index.js", ".env"].map(here.read)).toEqual(["lib", "dep", "A=1"])

  await here.sh("rm -r node_modules/gone")
  const second = await here.run(
    `${listing}; test ! -e node_modules/gone; git branch --list left; git config alias.left || true`,
  )
  expect([second.output, second.change]).toEqual([first.output, undefined])
  expect(here.folders()).toEqual([expect.stringMatching(/^spare-/)])
})

test("a clean workspace has the last commit and today's settings, which are no part of its change", async () => {
  const here = await project({ "opencode.json": "{}" })
  here.write({ "a.txt": "half done", "opencode.json": '{ "model": "mock/m2" }', ".tfcode/plugins/guard.js": "//" })
  const { output, change } = await here.run("head -1 a.txt; cat opencode.json .tfcode/plugins/*; echo c > c.txt", {
    clean: true,
  })
  expect([output, change.paths]).toEqual(['one\n{ "model": "mock/m2" }//', ["c.txt"]])
})

test("nothing that the agent plants in a .git runs outside, and work in a nested repository or on another branch comes back", async () => {
  const here = await project()
  const plant = 'git config core.fsmonitor "touch $HOME/ran"; git config filter.x.clean "touch $HOME/ran"'
  const { change } = await here.run(
    `git checkout -qb side; echo s > side.txt; git add -A; git commit -qm Side; git checkout -q -
     git init -q inner; echo i > inner/i.txt; (cd inner; ${plant}); echo '* filter=x' > .gitattributes; ${plant}
     mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch $HOME/ran' > .git/hooks/reference-transaction; chmod +x .git/hooks/*`,
  )
  expect([change.paths, existsSync(here.path("~/ran"))]).toEqual([[".gitattributes", "inner/i.txt"], false])
  expect(await here.sh(`git show ${change.others[0]}:side.txt`)).toBe("s\n")
  expect((await here.run("rm -rf .git; echo c > c.txt")).change.paths).toEqual(["c.txt"])
})

test("a subfolder of a linked worktree of a shallow clone works, and what the set-up command changes is not the agent's", async () => {
  const here = await project({ "web/w.txt": "w\n" })
  await here.sh(
    'git commit -q --allow-empty -m Second; git clone -q --depth 1 "file://$PWD" ~/shallow; git -C ~/shallow worktree add -q ~/linked',
  )
  here.write({ "~/linked/web/tfcode.json": { workspace: { setup: "echo ready > generated.txt" } } })
  const { output, row, change } = await here.run("cat generated.txt; echo more >> w.txt", {
    directory: here.path("~/linked/web"),
  })
  expect([output, change.paths]).toEqual(["ready\n", ["web/w.txt"]])
  await keepChange(here.ledger, row)
  expect([here.read("~/linked/web/w.txt"), existsSync(join(here.home, "linked/web/generated.txt"))]).toEqual([
    "w\nmore\n",
    false,
  ])
})

test.each([
  ["a branch in the way of ours", "git branch perks", "a branch is named perks"],
  ["a .worktreeinclude that git would misread", "printf 'local\\rbuild\\r' > .worktreeinclude", "carriage returns"],
])("%s is refused by name", async (_, script, message) => {
  const here = await project()
  await here.sh(script)
  await expect(here.run("true")).rejects.toThrow(message)
})

test("a file that the agent has committed although git ignores it comes back, and so does each of its stashes", async () => {
  const here = await project()
  const { change } = await here.run(
    `echo older > b.txt; git stash -q; echo newer > b.txt; git stash -q
     mkdir build; echo x > build/kept; echo x > build/gone; git add -f build; git commit -qm Forced; rm build/gone`,
  )
  expect(change.paths).toEqual(["build/kept"])
  const stashed = await Promise.all(change.others.map((branch) => here.sh(`git show ${branch}:b.txt`)))
  expect(stashed.sort()).toEqual(["newer\n", "older\n"])
})

test("a filter from the user's own git settings never replaces what the agent wrote", async () => {
  const here = await project()
  await here.sh("git config --global filter.lfs.clean 'echo pointer'")
  const { change } = await here.run("echo '*.psd filter=lfs' > .gitattributes; echo picture > a.psd")
  expect(await here.sh(`git show ${change.branch}:a.psd`)).toBe("picture\n")
})

test.each([
  ["a folder that holds an ignored file", "web/.env", "git rm -qr web; echo x > web"],
  ["an ignored file, where the change makes a folder", "out", "mkdir out; echo x > out/x"],
  ["an edit that git is told to overlook", "b.txt", "echo theirs > b.txt"],
])("keeping spares %s", async (_, mine, script) => {
  const here = await project({ "web/w.txt": "w\n" })
  const { row } = await here.run(script)
  await here.sh(`echo out >> .gitignore; git update-index --skip-worktree b.txt; echo mine > ${mine}`)
  await expect(keepChange(here.ledger, row)).rejects.toThrow(mine)
  expect(here.read(mine)).toBe("mine\n")
})

test("a run that goes on from another has the settings as the user has them now, and keeps the agent's own edits", async () => {
  const here = await project({ "opencode.json": "{}", ".opencode/agent/a.md": "first\n", ".tfcode/old.json": "{}" })
  here.write({ ".opencode/agent/new.md": "first\n" })
  const first = await here.run("echo second | tee -a .opencode/agent/a.md .opencode/agent/new.md")
  here.write({ "opencode.json": '{ "model": "mock/m2" }' })
  await here.sh("git commit -qam Settings; rm .tfcode/old.json; echo guard > .tfcode/guard.js")
  const { output, change } = await here.run(
    "cat opencode.json; ls .tfcode; echo third | tee -a .opencode/agent/a.md .opencode/agent/new.md",
    { earlier: first.asEarlier },
  )
  expect(output).toBe('{ "model": "mock/m2" }guard.js\nthird\n')
  expect(change).toMatchObject({ paths: [".opencode/agent/a.md", ".opencode/agent/new.md"], added: 4 })
})

test("nothing is written through a link that the agent has left in its files or in its .git", async () => {
  const here = await project({ "web/w.txt": "w\n", "web/.env": "A=1", "~/elsewhere/mine": "" })
  const first = await here.run(`rm -r web; ln -s "${here.path("web")}" web; ln -s ~/elsewhere .git/refs/collected`)
  const earlier = first.asEarlier
  await expect(here.run("true", { earlier, directory: here.path("web") })).rejects.toThrow("web leads out of")
  const { warnings } = await here.run("true", { earlier })
  expect([here.read("web/.env"), readdirSync(here.path("~/elsewhere"))]).toEqual(["A=1", ["mine"]])
  expect(warnings).toEqual([expect.stringContaining("web/.env")])
})

test("what git itself overlooks, or cannot delete, is not left for the next workspace", async () => {
  const here = await project({ "web/w.txt": "w\n" })
  await here.run(
    "git init -q web; mkfifo pipe web/pipe; touch ../beside; mkdir -p build/x; touch build/x/y; chmod a-w build/x",
  )
  expect((await here.run("test ! -e ../beside; ls -A . web")).output).toBe(
    ".:\n.git\n.gitignore\na.txt\nb.txt\nweb\n\nweb:\nw.txt\n",
  )
})

test("an env file that is a relative link out of the checkout can still be read", async () => {
  const here = await project({ "~/shared.env": "A=1" })
  symlinkSync(relative(here.directory, here.path("~/shared.env")), here.path(".env"))
  expect((await here.run("cat .env")).output).toBe("A=1")
})

test("a sparse, partial clone works", async () => {
  const here = await project({ "web/w.txt": "w\n", "api/a.txt": "api\n" })
  await here.sh(
    `echo later >> a.txt; git commit -qam Second; git config uploadpack.allowFilter true
     git clone -q --filter=blob:none "file://$PWD" ~/partial; git -C ~/partial sparse-checkout set web`,
  )
  const { row, change } = await here.run("echo more >> web/w.txt", { directory: here.path("~/partial") })
  expect(change.paths).toEqual(["web/w.txt"])
  await keepChange(here.ledger, row)
  expect(await here.sh("git status -s; ls", here.path("~/partial"))).toBe(" M web/w.txt\na.txt\nb.txt\nweb\n")
})

test.each([
  ["starts a branch from the user's", "git checkout -qb fix mine; echo c > c.txt", ["c.txt"]],
  ["resets its branch", "git reset -q --hard HEAD~; echo c > c.txt; git add -A; git commit -qm C", ["c.txt"]],
  ["amends the commit that it began with", "echo c > c.txt; git add -A; git commit -q --amend -m C", ["c.txt"]],
  ["only looks at another branch", "git checkout -q mine", undefined],
])("the user's uncommitted work is no part of the change of an agent that %s", async (_, script, paths) => {
  const here = await project()
  await here.sh("git checkout -qb mine; echo half >> a.txt; echo draft > draft.txt")
  const { row, change } = await here.run(script)
  expect([change?.paths, change?.others ?? []]).toEqual([paths, []])
  if (change) await keepChange(here.ledger, row)
  expect(["a.txt", "draft.txt"].map(here.read)).toEqual([`${LINES}half\n`, "draft\n"])
})

test("an edit to an env file stays behind, and a warning says so", async () => {
  const here = await project({ ".env": "A=1\n" })
  expect((await here.run("sleep 0.05; echo B=2 >> .env")).warnings).toEqual([
    expect.stringContaining("It also changed .env."),
  ])
  expect(await here.run("cat .env")).toMatchObject({ output: "A=1\n", warnings: [] })
})
