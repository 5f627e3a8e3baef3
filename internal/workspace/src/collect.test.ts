// The work reaches a branch through kills, failures and a lost ledger.
import { expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { openLedger, outcomeFolder, readRow, recordOutcome } from "@agent-perks/ledger"
import { tryLock } from "@agent-perks/system"
import * as fc from "fast-check"
import { discardChange } from "./changes.ts"
import { lockFile, workspacesFolder } from "./folder.ts"
import { changedFiles, recoverWorkspaces, uncollectedRuns } from "./index.ts"
import { keepChange, useProjects } from "./project.fixture.ts"
import { ownWorkspaces, readWorkspace, saveWorkspace } from "./record.ts"

setDefaultTimeout(120_000)
const project = useProjects()

/** A run whose runner has died after its agent ran `script`. */
async function abandoned(here, script) {
  const { id, work } = await here.submit()
  const { directory } = await work(script)
  ownWorkspaces.get(id).release()
  ownWorkspaces.delete(id)
  return { id, directory, folder: dirname(dirname(directory)) }
}

function loseLedger({ ledger, env }) {
  for (const end of ["", "-wal", "-shm"]) rmSync(join(ledger.folder, `ledger.db${end}`), { force: true })
  return openLedger(env)
}

const collecting = (id) => `await perks.collectWorkspace(ledger, "${id}", { isHostEdit: () => false })`

test("a collection that is killed at any moment is finished by the next", async () => {
  const here = await project({ ".env": "A=1\n" })
  await here.sh("echo mine >> a.txt")
  const script =
    "echo s > b.txt; git stash -q; echo t > b.txt; git stash -q; sleep 0.02; echo B=2 >> .env; echo c > c.txt"
  // The first round is not killed, and shows how long a collection takes on this machine.
  let wholeMs = 0
  for (const share of [undefined, ...(await fc.sample(fc.integer({ min: 0, max: 100 }), { seed: 7, numRuns: 12 }))]) {
    const { id } = await abandoned(here, script)
    const kill = share === undefined ? "" : `setTimeout(() => process.kill(process.pid, 9), ${(wholeMs * share) / 100})`
    const { stdout } = await here.inProcess(
      `const began = Date.now(); ${kill}\n${collecting(id)}; console.log(String(Date.now() - began))`,
    ).exited
    wholeMs ||= Number(stdout)
    const wasCutShort = uncollectedRuns(here.ledger).includes(id)
    expect((await here.collect(id)).warnings).toEqual(wasCutShort ? [expect.stringContaining(".env")] : [])
    const { change } = readRow(here.ledger, id).details
    expect([change.paths, change.others.length]).toEqual([["c.txt"], 2])
    expect(await here.sh(`git show ${change.branch}:c.txt; find .git -name '*.lock'`)).toBe("c\n")
    expect([uncollectedRuns(here.ledger), here.folders()]).toEqual([[], [expect.stringMatching(/^spare-/)]])
  }
})

test("stale locks and an emptied index do not stop a collection, and a lock of the user's own git stays", async () => {
  const here = await project()
  const { id } = await abandoned(
    here,
    "echo c > c.txt; mkdir .git/refs/collected; touch ../../index.lock .git/refs/collected/0.lock; : > ../../index; : > .git/HEAD",
  )
  await here.sh(
    `cd .git; mkdir -p refs/heads/perks refs/perks/base; touch refs/heads/perks/${id}.lock refs/perks/base/${id}.lock
     touch -t 202001010000 packed-refs.lock`,
  )
  expect((await here.collect(id)).change.paths).toEqual(["c.txt"])
  expect(await here.sh("find .git -name '*.lock'")).toBe(".git/packed-refs.lock\n")
})

test("a folder that was half given up is tidied, and the warnings of the first try are kept", async () => {
  const here = await project()
  const { id, folder } = await abandoned(here, "true")
  saveWorkspace(here.ledger, { ...readWorkspace(here.ledger, id), stage: "collected", warnings: ["Noted"] })
  renameSync(folder, join(dirname(folder), "trash-1"))
  expect([(await here.collect(id)).warnings, here.folders()]).toEqual([["Noted"], []])
})

test("a collection that fails says where the work is, and succeeds once the cause has gone", async () => {
  const here = await project()
  const { id, work } = await here.submit()
  const { directory } = await work("echo c > c.txt; git add -A; git commit -qm C; echo d > d.txt")
  renameSync(here.directory, `${here.directory}-moved`)
  await expect(here.collect(id)).rejects.toThrow(`is still in ${directory}`)
  expect(uncollectedRuns(here.ledger)).toEqual([id])
  renameSync(`${here.directory}-moved`, here.directory)
  expect((await here.inProcess(collecting(id)).exited).stderr).toBe("")
  const { paths, files } = await changedFiles(here.directory, here.env, readRow(here.ledger, id).details.change)
  expect([paths, (await files())[1]]).toEqual([["c.txt", "d.txt"], { path: "d.txt", before: "", after: "d" }])
})

test("a workspace that the user has deleted is no change that deletes every file", async () => {
  const here = await project()
  const { id, folder } = await abandoned(here, "echo c > c.txt")
  rmSync(folder, { recursive: true })
  expect(await here.collect(id)).toEqual({ warnings: [expect.stringContaining("has been deleted")] })
})

test("the host's own edit of a settings file is no part of the change", async () => {
  const here = await project({ "opencode.json": "{}", "web/opencode.json": "{}" })
  const { change } = await here.run("echo host | tee opencode.json > b.txt; echo agent > web/opencode.json")
  expect(change.paths).toEqual(["b.txt", "web/opencode.json"])
})

test("commits on a detached HEAD, and edits in a work tree of the agent's, come back as further branches", async () => {
  const here = await project()
  await here.sh("git commit -q --allow-empty -m Second")
  const { change, warnings } = await here.run(
    `git checkout -q HEAD~; git checkout -q -; git checkout -q --detach
     for n in 1 2; do echo detached $n > b.txt; git commit -qam $n; done; git checkout -q -
     git worktree add -q ../beside; echo beside > ../beside/b.txt
     git worktree add -q --detach inner/tree; echo inner > inner/tree/b.txt
     git worktree add -q ~/outside; echo outside > ~/outside/b.txt; echo c > c.txt`,
  )
  const found = await Promise.all(change.others.map((branch) => here.sh(`git show ${branch}:b.txt`)))
  expect([change.paths, found.sort()]).toEqual([["c.txt"], ["beside\n", "detached 2\n", "inner\n"]])
  expect(warnings).toEqual([expect.stringContaining(here.path("~/outside"))])
})

test("a very large file is named, and its clone is not kept", async () => {
  const here = await project()
  const { warnings } = await here.run("head -c 62914560 /dev/zero > dump.bin")
  expect([warnings, here.folders()]).toEqual([[expect.stringMatching(/60 MiB.*dump\.bin/)], []])
})

test("a collection waits only for another of the same run", async () => {
  const here = await project()
  const { id } = await abandoned(here, "echo c > c.txt")
  const release = tryLock(lockFile(here.env, `collect-${id}`))
  const waiting = here.collect(id)
  expect((await here.run("echo d > d.txt")).change.paths).toEqual(["d.txt"])
  expect(await Promise.race([waiting, sleep(0, "waits")])).toBe("waits")
  release()
  expect((await waiting).change.paths).toEqual(["c.txt"])
})

test("a live runner keeps its folder from other processes, and gets its work onto a branch after the ledger is lost", async () => {
  const here = await project()
  const { id, work } = await here.submit()
  await work("echo c > c.txt")
  await here.inProcess(collecting(id)).exited
  expect(uncollectedRuns(here.ledger)).toEqual([id])
  loseLedger(here)
  expect((await here.inProcess("console.log(await perks.recoverWorkspaces(ledger))").exited).stdout).toBe("[]\n")
  expect(await here.sh(`git show ${(await here.collect(id)).change.branch}:c.txt`)).toBe("c\n")
})

test("a workspace.json of an earlier release is migrated, and a folder that cannot be is set aside and named", async () => {
  const here = await project()
  const { id, folder } = await abandoned(here, "echo c > c.txt; rm ../../pristine ../../last-copy.json")
  const { stage, readyAt, ...fields } = readWorkspace(here.ledger, id)
  const ledger = loseLedger(here)
  const all = workspacesFolder(here.env).replace(here.home, "~")
  here.write({
    [`${all}/${id}/workspace.json`]: { version: 1, ...fields, project: here.directory, failure: "disk full" },
    [`${all}/empty/workspace.json`]: "",
    [`${all}/partial/workspace.json`]: { version: 1, name: "partial", start: "abc" },
    [`${all}/unknown/clone/work.txt`]: "work",
    [`${all}/collect.lock`]: "",
  })
  const warnings = await recoverWorkspaces(ledger)
  expect(warnings).toEqual(
    ["empty", "partial", "unknown"].map((name) => expect.stringContaining(`/${name}.set-aside-`)),
  )
  expect(readFileSync(join(/kept as (.*)/.exec(warnings[2])[1], "clone/work.txt"), "utf8")).toBe("work")
  expect([ledger.mark("workspaces recovered"), existsSync(join(folder, "workspace.json"))]).toEqual([1, false])
  expect([await recoverWorkspaces(ledger), uncollectedRuns(ledger)]).toEqual([[], [id]])
  expect((await here.collect(id)).change.paths).toEqual(["c.txt"])
})

test("waiting changes are recovered from the branches, and one whose branch is gone is settled", async () => {
  const here = await project()
  const waiting = await here.run("echo s > b.txt; git stash -q; echo c > c.txt")
  const [gone, unknown] = [await here.run("echo d > d.txt"), await here.run("echo e > e.txt")]
  await discardChange(here.ledger, gone.row)
  // The log is rotated, so it need not have every run.
  rmSync(outcomeFolder(here.env), { recursive: true })
  const ledger = loseLedger(here)
  for (const { row } of [waiting, gone]) recordOutcome(row.record, here.env)
  expect(await recoverWorkspaces(ledger)).toEqual([expect.stringContaining(unknown.change.branch)])
  expect(readRow(ledger, gone.id).details.settled).toBe("kept, discarded or continued")
  expect(await keepChange(ledger, readRow(ledger, waiting.id))).toMatchObject(waiting.change)
  expect(here.read("c.txt")).toBe("c\n")
})
