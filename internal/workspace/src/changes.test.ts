// A keep changes all of its files or none.
import { expect, setDefaultTimeout, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { mkdirSync, mkdtempSync, rmdirSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { readRow } from "@agent-perks/ledger"
import { discardChange, keepChange } from "./changes.ts"
import { LINES, STATE, useProjects } from "./project.fixture.ts"

setDefaultTimeout(120_000)
const project = useProjects()

const FILES =
  "find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -print | sort | xargs cksum"

/** Mounts a disk of 2 MB, and returns what unmounts it. That takes root on Linux. */
function mountSmallDisk(folder) {
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=2m", "tmpfs", folder]).status === 0
  return isMounted ? { [Symbol.dispose]: () => void spawnSync("umount", [folder]) } : undefined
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
  const changes = JSON.stringify(join(import.meta.dirname, "changes.ts"))
  const keeping = [...runs, runs[0]].map(
    ({ row }) => here.inProcess(`await (await import(${changes})).keepChange(ledger, ${JSON.stringify(row)})`).exited,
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
    await expect(keepChange(here.ledger, row)).rejects.toThrow("Nothing was changed")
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
  await expect(keepChange({ ...here.ledger, transaction }, row)).rejects.toThrow(
    "Nothing was changed, because the ledger's disk is full",
  )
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

test("a change whose branch is checked out is not discarded", async () => {
  const here = await project()
  const { row, change } = await here.run("echo c > c.txt")
  await here.sh(`git checkout -q ${change.branch}`)
  await expect(discardChange(here.ledger, row)).rejects.toThrow(`${change.branch} is checked out in`)
  expect(await here.sh("git log -1 --format=%s")).toBe("Work\n")
})
