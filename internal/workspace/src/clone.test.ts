// What a clone has besides the files that git tracks in the plain way.
import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync } from "node:fs"
import { keepChange, STATE, useProjects } from "./project.fixture.ts"

setDefaultTimeout(60_000)
const project = useProjects()

test("installed and generated code comes along, and a build's output is named", async () => {
  const here = await project({ "src/a.ts": "", "src/b.ts": "" })
  const copied = ["node_modules/a/i.js", "py/pyvenv.cfg", "py/bin/tool", "src/generated/client.ts", "src/_version.py"]
  here.write(Object.fromEntries([...copied, "dist/a.js", "src/b.js", "a.log"].map((file) => [file, ""])))
  here.write({ ".gitignore": "node_modules/*\ngenerated\n_version.py\ndist\nb.js\n*.log\n", "py/.gitignore": "*\n" })
  const { output, leftOut } = await here.run("git ls-files --others")
  expect(output.trim().split("\n")).toEqual([...copied, "py/.gitignore"].sort())
  expect(leftOut).toEqual(["dist", "src/b.js"])
})

test("launchers, editable installs and variables name the clone, in a set-up too", async () => {
  const here = await project({ "tfcode.json": { workspace: { setup: "tool > found" } } })
  const pth = ".venv/lib/python3/site-packages/shop.pth"
  here.write({
    ".venv/.gitignore": "*\n",
    ".venv/pyvenv.cfg": "",
    ".venv/bin/tool": `#!/bin/sh\necho "${here.directory}/src" "${here.directory}-2"\n`,
    [pth]: `${here.directory}/src\n`,
  })
  here.env.PATH = `${here.path(".venv/bin")}:${here.env.PATH}`
  for (const id of ["first", "second"]) {
    const { output, directory } = await here.run(`cat found ${pth}`, { name: id })
    expect(output).toBe(`${directory}/src ${here.directory}-2\n${directory}/src\n`)
  }
})

test("a virtual environment that git does not ignore is copied whole, and is no part of the change", async () => {
  const here = await project()
  here.write({ "env/pyvenv.cfg": "", "env/bin/python": here.directory, "env/lib/pip/build/a.py": "pip\n" })
  const { output, directory, row, change } = await here.run(
    "cat env/lib/pip/build/a.py env/bin/python; touch env/new c",
  )
  expect([output, change.paths]).toEqual([`pip\n${directory}`, ["c"]])
  await keepChange(here.ledger, row)
  expect(here.read("env/bin/python")).toBe(here.directory)
})

test("an editable install of the checkout in a Python outside it is refused by name", async () => {
  const here = await project({
    "pyproject.toml": "",
    "~/env/bin/python3": '#!/bin/sh\necho "$HOME/env/site-packages"\n',
  })
  here.env.PATH = `${here.path("~/env/bin")}:${here.env.PATH}`
  here.write({ "~/env/site-packages/other.pth": "/elsewhere\n" })
  await here.run("true")
  here.write({ "~/env/site-packages/shop.pth": `${here.directory}\n` })
  await expect(here.run("true")).rejects.toThrow("shop.pth installs your checkout")
})

async function withSubmodules() {
  const here = await project()
  await here.sh(`git config --global protocol.file.allow always; git config --global submodule.recurse true
    for name in inner lib unused; do git init -q ~/$name; echo $name > ~/$name/file; echo node_modules > ~/$name/.gitignore
      git -C ~/$name add -A; git -C ~/$name commit -qm $name; done
    git -C ~/lib submodule -q add ~/inner; git -C ~/lib commit -qm Inner
    git submodule -q add ~/lib deps/lib; git submodule -q add ~/unused; git commit -qm Submodules
    git submodule -q update --init --recursive; git submodule -q deinit unused
    mkdir deps/lib/node_modules; echo installed > deps/lib/node_modules/a; echo mine >> deps/lib/file`)
  return here
}

test("submodules are there at any depth, with their uncommitted work and dependencies", async () => {
  const here = await withSubmodules()
  const script = "cd deps/lib; cat file inner/file node_modules/a; git log -1 --format=%s; git -C inner status -s"
  const output = "lib\nmine\ninner\ninstalled\nUncommitted work in the checkout\n"
  expect(await here.run(script)).toMatchObject({ output, change: undefined, warnings: [] })
  expect((await here.run(script, { clean: true })).output).toBe("lib\ninner\ninstalled\nInner\n")
})

test("a change in a submodule comes back as its branch, and goes on in a reply", async () => {
  const here = await withSubmodules()
  const before = await here.sh(`${STATE}; cd deps/lib; ${STATE}`)
  const first =
    await here.run(`echo c > c.txt; echo x > unused/x; cd deps/lib; echo agent >> file; git commit -qam Agent
    echo '* filter=own' > .gitattributes; git config filter.own.clean 'touch ~/ran; cat'; touch file; cd ../..; echo eight >> a.txt`)
  expect(first.change.paths).toEqual(["a.txt", "c.txt", "deps/lib"])
  expect(first.warnings).toEqual([
    expect.stringContaining(`branch perks/${first.id}`),
    expect.stringContaining("unused"),
  ])
  expect(await here.sh(`git -C deps/lib show perks/${first.id}:file`)).toBe("lib\nmine\nagent\n")
  expect(await here.sh(`${STATE}; cd deps/lib; ${STATE}`)).toBe(before)
  expect(existsSync(here.path("~/ran"))).toBe(false)

  const reply = await here.run("tail -1 deps/lib/file; ls unused", { earlier: first.asEarlier })
  expect([reply.output, reply.warnings]).toEqual(["agent\n", [expect.stringContaining(`branch perks/${reply.id}`)]])
  expect((await here.run("tail -1 deps/lib/file")).output).toBe("mine\n")
})

test("a change in a nested submodule alone is a change, and is kept once its branches are merged", async () => {
  const here = await withSubmodules()
  await here.sh("git -C deps/lib checkout file")
  const first = await here.run("echo agent >> deps/lib/inner/file")
  const { id, row, output, change } = await here.run("cat deps/lib/inner/file", { earlier: first.asEarlier })
  expect([output, change.paths]).toEqual(["inner\nagent\n", ["deps/lib"]])

  const { code, reason } = await keepChange(here.ledger, row).catch((error) => error)
  expect(code).toBe("submodule")
  await here.sh(`${reason.slice(reason.indexOf("git -C"))}; git -C deps/lib/inner merge perks/${id}
    git -C deps/lib commit -q --allow-empty -m Later; git commit -qam "Merge its work"`)
  await keepChange(here.ledger, row)
  expect(await here.sh("git status --short; cat deps/lib/inner/file")).toBe("inner\nagent\n")
})

test("a filtered file has its real content in the clone, and is never stored in the clear", async () => {
  const here = await project()
  await here.sh(`git config filter.code.clean 'tr a-z n-za-m'; git config filter.code.smudge 'tr a-z n-za-m'
    echo '*.secret filter=code' > .gitattributes; for name in one two gone; do echo $name > $name.secret; done
    git add -A; git commit -qm Secrets; echo mine >> two.secret`)
  expect(await here.run("cat one.secret two.secret; git status -s")).toMatchObject({
    output: "one\ntwo\nmine\n",
    change: undefined,
  })
  const { row, change, warnings } = await here.run(`echo stashed > side.secret; git add -A; git stash -q
    echo more >> one.secret; echo new > new.secret; rm gone.secret; ln -s ~/.gitconfig link.secret; git add -A; git commit -qm Agent`)
  expect(change.paths).toEqual(["gone.secret", "link.secret", "new.secret", "one.secret"])
  expect(warnings).toEqual([expect.stringContaining("in the clear")])
  expect(await here.sh("git log --all -p --format= -- '*.secret'")).not.toMatch(/^\+(more|new|stashed|\[hfre)/m)
  await keepChange(here.ledger, row)
  expect(["one.secret", "new.secret"].map(here.read)).toEqual(["one\nmore\n", "new\n"])
})

test("a clone that was sparse and partial from the start gets a workspace as sparse, with its history", async () => {
  const here = await project({ "web/w.txt": "w\n", "api/a.txt": "api\n" })
  await here.sh(`echo later >> a.txt; git commit -qam Second; git config uploadpack.allowFilter true
    git clone -q --filter=blob:none --sparse "file://$PWD" ~/partial; git -C ~/partial sparse-checkout set web`)
  const directory = here.path("~/partial")
  const first = await here.run(
    "ls; git show HEAD~:a.txt | tail -1; echo more >> web/w.txt; mkdir new; echo n > new/n",
    { directory },
  )
  expect([first.output, first.change.paths]).toEqual(["a.txt\nb.txt\nweb\nseven\n", ["new/n", "web/w.txt"]])
  expect(await here.run("ls", { directory })).toMatchObject({ output: "a.txt\nb.txt\nweb\n", change: undefined })
  await keepChange(here.ledger, first.row)
  expect(here.read("~/partial/web/w.txt")).toBe("w\nmore\n")
})

test("a file that was committed with CRLF before it became text is no change until the agent makes one", async () => {
  const here = await project({ "old.txt": "one\r\ntwo\r\n" })
  await here.sh("echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Text")
  const run = (script) => here.run(script, { clean: true })
  expect((await run("touch old.txt")).change).toBeUndefined()
  expect((await run("touch old.txt; echo c > c; git add c; git commit -qm C")).change.paths).toEqual(["c"])
  expect((await run("git add --renormalize .; git commit -qm Endings")).change.paths).toEqual(["old.txt"])
  expect((await run("echo three >> old.txt")).change.paths).toEqual(["old.txt"])
})

test("the repository's own list of ignored files and its attributes hold in the clone", async () => {
  const here = await project({ "~/mine": "*.swp\n", "~/global": "*.md\n" })
  here.write({ ".git/info/attributes": "b.txt eol=crlf" })
  await here.sh("git config core.excludesFile '~/mine'; git config --global core.excludesFile '~/global'")
  const { output, change } = await here.run("touch a.swp a.md; git status -s; cat b.txt")
  expect([output, change.paths]).toEqual(["?? a.md\nb\r\n", ["a.md"]])
})

test("a remote's HEAD still names its default branch", async () => {
  const here = await project()
  await here.sh("git branch -m trunk; git clone -q . ~/other")
  const run = await here.run("git symbolic-ref --short refs/remotes/origin/HEAD", { directory: here.path("~/other") })
  expect(run).toMatchObject({ output: "origin/trunk\n", change: undefined })
})

test("instructions that a clone cannot find are named", async () => {
  const instructions = ["../rules.md", "docs/*.md", "~/rules.md", "/etc/rules.md", "https://example.com/rules.md"]
  const here = await project({ "opencode.json": { instructions } })
  expect((await here.run("true")).warnings).toEqual([expect.stringContaining("the instructions ../rules.md,")])
})

test("the clone's remotes have no login, and the checkout's keep theirs", async () => {
  const here = await project()
  await here.sh(`git remote add origin https://me:hush@forge.test/a.git; git remote add ssh ssh://git@forge.test/a.git
    git remote set-url --push origin https://hush@forge.test/b.git; git config submodule.lib.url http://hush:@forge.test/lib.git`)
  const { output } = await here.run(
    "! grep -r hush .git || exit; git config --get-regexp 'url$' | cut -d' ' -f2 | sort",
  )
  expect(output).toBe(
    "http://forge.test/lib.git\nhttps://forge.test/a.git\nhttps://forge.test/b.git\nssh://git@forge.test/a.git\n",
  )
  expect(await here.sh("git remote get-url origin")).toContain("me:hush@")
})

test.each([
  ["left uncommitted", "mv a.txt A.txt; mv src Src"],
  ["committed", "git mv a.txt x; git mv x A.txt; git mv src x; git mv x Src; git commit -qm Case"],
])("where git ignores letter case, a rename by case alone comes back: %s", async (_, script) => {
  const here = await project({ "src/c.txt": "c\n" })
  await here.sh("git config core.ignorecase true")
  const { change } = await here.run(`${script}; echo more >> A.txt`)
  expect(await here.sh(`git ls-tree -r --name-only ${change.branch}`)).toBe(".gitignore\nA.txt\nSrc/c.txt\nb.txt\n")
  expect(await here.sh(`git show ${change.branch}:A.txt`)).toEndWith("more\n")
  expect(await here.run("cat src/c.txt")).toMatchObject({ output: "c\n", change: undefined })
})

test("where git ignores letter case, two tracked names that differ only by it are no rename", async () => {
  const here = await project({ "docs/one": "", "Docs/two": "" })
  await here.sh("git config core.ignorecase true")
  expect((await here.run("true")).change).toBeUndefined()
})
