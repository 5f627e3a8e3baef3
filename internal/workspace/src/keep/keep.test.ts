// A keep changes all of its files or none.
import { expect, setDefaultTimeout, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, rmdirSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { readRow } from "@agent-perks/ledger"
import { discardChange, recogniseChanges, undoChange } from "../changes.ts"
import { FILES, keepChange, LINES, STATE, useProjects } from "../project.fixture.ts"

setDefaultTimeout(120_000)
const project = useProjects()

/** Mounts a disk of 2 MB, and returns what unmounts it. That takes root on Linux. */
function mountSmallDisk(folder) {
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=2m", "tmpfs", folder]).status === 0
  return isMounted ? { [Symbol.dispose]: () => void spawnSync("umount", ["--lazy", folder]) } : undefined
}

function canMount() {
  const folder = mkdtempSync(join(tmpdir(), "perks-mount-"))
  const disk = mountSmallDisk(folder)
  disk?.[Symbol.dispose]()
  rmdirSync(folder)
  return disk !== undefined
}

test("keeps that run at once, in several processes, all arrive, and a change is kept only once", async () => {
  const here = await project()
  const runs = []
  for (const line of ["one", "four", "seven"]) runs.push(await here.run(`sed -i.bak s/${line}/X/ a.txt; rm a.txt.bak`))
  const changes = JSON.stringify(join(import.meta.dirname, "../changes.ts"))
  const keeping = [...runs, runs[0]].map(
    ({ row }) =>
      here.inProcess(`const [{ kept, reason }] = await (await import(${changes})).keepChanges(ledger, [${JSON.stringify(row)}])
      if (!kept) throw new Error(reason)`).exited,
  )
  const failures = (await Promise.all(keeping)).filter(({ exitCode }) => exitCode !== 0)
  expect(failures.map(({ stderr }) => stderr)).toEqual([expect.stringContaining("has been kept.")])
  expect(here.read("a.txt")).toBe(LINES.replace(/one|four|seven/g, "X"))
})

test.skipIf(!canMount())("a keep on a full disk changes nothing, and works once there is room", async () => {
  const here = await project()
  const directory = here.path("~/small")
  mkdirSync(directory)
  using _ = mountSmallDisk(directory)
  await here.sh("git clone -q --template= . ~/small")
  const { row } = await here.run("rm b.txt; echo 0 > 0.txt; yes | head -c 500000 >> a.txt", { directory })
  await here.sh("sed -i s/one/mine/ a.txt", directory)
  const before = await here.sh(`${STATE}; ${FILES}`, directory)
  for (const freeKB of [0, 8, 32, 200]) {
    await here.sh(`cat /dev/zero > .git/filler || truncate -s -${freeKB}K .git/filler`, directory)
    await expect(keepChange(here.ledger, row)).rejects.toMatchObject({ kept: false })
    await here.sh("rm .git/filler", directory)
    expect(await here.sh(`${STATE}; ${FILES}`, directory)).toBe(before)
  }
  await keepChange(here.ledger, row)
  expect(here.read("~/small/a.txt")).toBe(LINES.replace("one", "mine") + "y\n".repeat(250_000))
})

test("files, folders and links can take each other's places, and all is taken back if the keep cannot be recorded", async () => {
  const here = await project({ "old/deep/x.txt": "x\n", "gone/y.txt": "y\n", ".gitattributes": "*.bat eol=crlf\n" })
  const { row } = await here.run(
    `rm -r old gone a.txt; echo file > old; mkdir -p a.txt/new; echo n | tee a.txt/new/1 > a.txt/new/2
     ln -sf old b.txt; printf 'run\\r\\n' > run.bat; (${FILES}) > ~/expected`,
  )
  const before = await here.sh(`${STATE}; ${FILES}`)
  function transaction() {
    throw new Error("the ledger's disk is full")
  }
  await expect(keepChange({ ...here.ledger, transaction }, row)).rejects.toThrow("the ledger's disk is full")
  expect(await here.sh(`${STATE}; ${FILES}`)).toBe(before)
  await keepChange(here.ledger, row)
  expect(await here.sh(`${FILES}; readlink b.txt`)).toBe(`${here.read("~/expected")}old\n`)
})

test.each(["--no-sparse-index", "--sparse-index"])(
  "in a sparse checkout (%s) all of a change arrives, or it goes on waiting",
  async (flag) => {
    const here = await project({ "app/a.txt": "a\n", "lib/l.txt": "l\n", "docs/d.txt": "d\n" })
    await here.sh(`git sparse-checkout set ${flag} app`)
    const edits = await here.run("echo more | tee -a app/a.txt lib/l.txt lib/new.txt")
    const deletes = await here.run("rm docs/d.txt; echo c > c.txt")
    await keepChange(here.ledger, edits.row)
    expect(await here.sh("cat app/a.txt lib/*; git status -s")).toBe(
      "a\nmore\nl\nmore\nmore\n M app/a.txt\n M lib/l.txt\n?? lib/new.txt\n",
    )
    const [, advice] = /first: (.*)/.exec(await keepChange(here.ledger, deletes.row).catch(String))
    expect(readRow(here.ledger, deletes.id).details.settled).toBeUndefined()
    await here.sh(`test ! -e c.txt; ${advice}`)
    await keepChange(here.ledger, deletes.row)
    expect(await here.sh("git status -s c.txt docs")).toBe(" D docs/d.txt\n?? c.txt\n")
  },
)

test("a keep is refused while git is in the middle of something, or the run's branch is checked out", async () => {
  const here = await project()
  const { row, change } = await here.run("echo c > c.txt")
  const main = (await here.sh("git branch --show-current")).trim()
  await here.sh(`git checkout -qb side; echo side > b.txt; git commit -qam Side
    git checkout -q ${main}; echo main > b.txt; git commit -qam Main`)
  const states = [
    ["git rebase side || true", "git rebase --abort", "git rebase --abort"],
    ["git merge side || true", "git merge --abort", "git merge --abort"],
    ["git cherry-pick side || true", "git cherry-pick --abort", "git cherry-pick --abort"],
    ["git bisect start", "git bisect reset", "git bisect reset"],
    ["git cherry-pick -n side || true", "settle first, in: b.txt", "git reset -q --hard"],
    [`git checkout -q ${change.branch}`, `${change.branch} is checked out in`, `git checkout -q ${main}`],
    [`git checkout -q --detach ${change.branch}`, `${change.branch} is checked out in`, `git checkout -q ${main}`],
  ]
  for (const [begin, advice, end] of states) {
    await here.sh(begin)
    await expect(keepChange(here.ledger, row)).rejects.toThrow(advice)
    await recogniseChanges(here.ledger)
    await here.sh(end)
  }
  await here.sh(`git checkout -q ${change.branch}`)
  await expect(discardChange(here.ledger, row)).rejects.toThrow(`${change.branch} is checked out in`)
  await here.sh(`git checkout -q ${main}`)
  expect(await keepChange(here.ledger, row)).toMatchObject({ into: main })
})

test("no merge driver drops an edit, and a file keeps its permissions", async () => {
  const here = await project({ ".gitattributes": "a.txt merge=ours\n" })
  const apart = await here.run("sed -i.bak s/seven/agent/ a.txt; rm a.txt.bak")
  const same = await here.run("sed -i.bak s/one/agent/ a.txt; rm a.txt.bak")
  await here.sh("git config merge.ours.driver true; sed -i.bak s/one/mine/ a.txt; rm a.txt.bak; chmod 600 a.txt")
  await expect(keepChange(here.ledger, same.row)).rejects.toMatchObject({ code: "conflict" })
  await keepChange(here.ledger, apart.row)
  expect(here.read("a.txt")).toBe(LINES.replace("one", "mine").replace("seven", "agent"))
  expect(statSync(here.path("a.txt")).mode & 0o777).toBe(0o600)
})

test.each(["skip-worktree", "assume-unchanged"])(
  "an edit under %s reaches the clone, and stays out of a commit",
  async (flag) => {
    const here = await project()
    await here.sh(`git update-index --${flag} a.txt; sed -i.bak s/one/mine/ a.txt; rm a.txt.bak`)
    const flags = await here.sh("git ls-files -v a.txt")
    const { row, output } = await here.run("head -1 a.txt; echo eight >> a.txt")
    await keepChange(here.ledger, row, { commit: true })
    expect([output, here.read("a.txt")]).toEqual(["mine\n", `${LINES.replace("one", "mine")}eight\n`])
    expect(await here.sh("git show HEAD:a.txt; git status -s; git ls-files -v a.txt")).toBe(`${LINES}eight\n${flags}`)
  },
)

test("with conflicts, the clean files arrive and the rest get markers, deleted and renamed ones too", async () => {
  const long = (word) => `${word}\n`.repeat(3) + LINES
  const here = await project({ "moved.txt": long("m"), "gone.txt": "g\n", "twice.txt": long("t"), bin: "\0a" })
  const { row, change } = await here.run(
    `printf 'caf\\351\\n' > a.txt; rm b.txt; echo more | tee -a moved.txt gone.txt > new.txt
     mv twice.txt theirs.txt; printf '\\0b' > bin`,
  )
  await here.sh(
    "echo mine | tee b.txt > a.txt; mv moved.txt there.txt; mv twice.txt ours.txt; rm gone.txt; printf '\\0c' > bin",
  )
  const before = await here.sh(`${STATE}; ${FILES}`)
  const { conflicts, warnings } = await keepChange(here.ledger, row, { withConflicts: true })
  expect(conflicts.toSorted()).toEqual(["a.txt", "b.txt", "bin", "gone.txt", "ours.txt", "theirs.txt"])
  expect(warnings.join()).toContain("can have no markers: bin")
  const theirs = `>>>>>>> ${change.branch}`
  expect(
    ["a.txt", "b.txt", "gone.txt", "there.txt", "new.txt", "bin"].map((path) =>
      readFileSync(here.path(path), "latin1"),
    ),
  ).toEqual([
    `<<<<<<< checkout\nmine\n=======\ncaf\xe9\n${theirs}\n`,
    `<<<<<<< checkout\nmine\n=======\n${theirs} (deleted or moved)\n`,
    `<<<<<<< checkout (deleted or moved)\n=======\ng\nmore\n${theirs}\n`,
    `${long("m")}more\n`,
    "more\n",
    "\0c",
  ])
  await undoChange(here.ledger, readRow(here.ledger, row.id))
  expect(await here.sh(`${STATE}; ${FILES}`)).toBe(before)
})

test("a rename counts as in `git diff --stat`, and a new dependency is named", async () => {
  const here = await project({ "package.json": "{}" })
  const { row, change } = await here.run(`mv a.txt z.txt; echo '{"dependencies":{"x":"1"}}' > package.json`)
  expect(change).toMatchObject({ files: 2, added: 1, removed: 1, paths: ["package.json", "z.txt"] })
  expect((await keepChange(here.ledger, row)).warnings).toEqual(["package.json changed: install first."])
})

test.each([
  ["merged", "git merge -q --no-edit $branch; git branch -d $branch"],
  ["squashed", "git merge -q --squash $branch; git commit -qm Mine; git branch -D $branch"],
  ["cherry-picked", "git cherry-pick $branch"],
])("a change that the user has %s by hand is recognised", async (_, script) => {
  const here = await project()
  const runs = [await here.run("echo c > c.txt"), await here.run("echo d > d.txt"), await here.run("echo e > e.txt")]
  await here.sh("echo later >> b.txt; git commit -qam Later")
  for (const { change } of runs.slice(0, 2)) await here.sh(`branch=${change.branch}; ${script}`)
  expect(await keepChange(here.ledger, runs[0].row)).toMatchObject({ already: true })
  await recogniseChanges(here.ledger)
  expect(runs.map(({ id }) => readRow(here.ledger, id).details.settled)).toEqual(["kept", "kept", undefined])
})

test("a change that only takes back uncommitted work is not taken for one that has been merged", async () => {
  const here = await project()
  await here.sh("echo debug >> a.txt")
  const { row } = await here.run("git checkout -q HEAD~ -- a.txt")
  await here.sh("echo later >> b.txt; git commit -qm Later b.txt")
  await keepChange(here.ledger, row)
  expect(here.read("a.txt")).toBe(LINES)
})

test.each(["git rebase -q", "git merge -q --no-edit"])(
  "after the agent's `%s`, its change counts from the newer commit",
  async (move) => {
    const here = await project()
    await here.sh("echo unfinished > wip.txt")
    const { id, change } = await here.run("echo c > c.txt")
    const head = await here.sh("echo later >> b.txt; git commit -qm Later b.txt; git rev-parse HEAD")
    const reply = await here.run(`${move} ${head}`, { earlier: { run: id, change, ...change } })
    expect(reply.change.paths).toEqual(["c.txt"])
    await keepChange(here.ledger, reply.row, { commit: true })
    expect(await here.sh("git show --format= --name-only; git status -s")).toBe("c.txt\n?? wip.txt\n")
  },
)
