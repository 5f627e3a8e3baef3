// Random edits of the user's against random changes, with kills and failed writes. Git's own merge, in a copy, is the oracle.
import { expect, setDefaultTimeout, test } from "bun:test"
import { join } from "node:path"
import { readRow } from "@agent-perks/ledger"
import { keepChanges, undoChange } from "../changes.ts"
import { LINES, useProjects } from "../project.fixture.ts"
import { recoverKeeps } from "../start.ts"

setDefaultTimeout(300_000)
const project = useProjects()

const SEEDS = Number(process.env.PERKS_TEST_SEEDS ?? 12)
const PATHS = ["a.txt", "app/one.txt", "app/two.txt", "app/deep/three.txt", "lib/four.txt", "lib/five.txt"]
const BYTES =
  "find . -name .git -prune -o ! -type d -print | sort | while read f; do ls -ld $f | cut -c1-10; readlink $f || cksum $f; done"
const OWN = "git ls-files -s -t; git rev-parse HEAD"

function randomFrom(seed) {
  let state = seed * 7919
  const below = (count) => {
    state = (state * 48271) % 2147483647
    return state % count
  }
  return { below, pick: (items) => items[below(items.length)] }
}

function randomEdits({ below, pick }, who, more = []) {
  const edits = [
    (path) => `sed -i.bak 's/^${pick(["one", "four", "seven"])}$/${who}/' ${path}; rm ${path}.bak`,
    (path) => `sed -i.bak 's/^${pick(["one", "four", "seven"])}$/${who}/' ${path}; rm ${path}.bak`,
    (path) => `rm ${path}`,
    (path) => `mv ${path} ${path}-${who}`,
    (path) => `chmod +x ${path}`,
    (path) => `rm ${path}; mkdir ${path}; echo ${who} > ${path}/inner`,
    (path) => `ln -s ${who} ${path}-link`,
    (path) => `echo ${who} > ${path}-${pick([who, who, "both"])}-new`,
    ...more,
  ]
  return Array.from({ length: 2 + below(3) }, () => pick(PATHS))
    .map((path) => `if [ -f ${path} ]; then ${pick(edits)(path)}; fi`)
    .join("\n")
}

/** Has the call of the file system with this number end the process, or fail. */
const withFault = (number, fault, call) => `
  const fs = require("node:fs")
  let left = Infinity
  for (const name of ["renameSync", "mkdirSync", "copyFileSync", "rmSync"]) {
    const real = fs[name]
    fs[name] = (...args) => {
      if (args.join().match(/perks-keep|replaced-files/) && --left === 0) ${fault}
      return real(...args)
    }
  }
  const { keepChanges, undoChange } = await import(${JSON.stringify(join(import.meta.dirname, "../changes.ts"))})
  const ledger = (await import("@agent-perks/ledger")).openLedger(process.env)
  left = ${number}
  await ${call}
  console.log(left <= 0 ? "struck" : "")`
const FAULTS = ['process.kill(process.pid, "SIGKILL")', 'throw new Error("ENOSPC: no space left on device")']

const seen = { kept: 0, refused: 0, struck: 0 }

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))("seed %i", async (seed) => {
  const random = randomFrom(seed)
  const files = Object.fromEntries(PATHS.map((path) => [path, `${path}\n`.repeat(9) + LINES]))
  const here = await project({ ...files, ".gitattributes": "* text=auto\n" })
  const { id, row, change } = await here.run(`echo agent > agent.txt\n${randomEdits(random, "agent")}`)
  const mine = [(path) => `chmod 600 ${path}`, (path) => `sed -i.bak 's/$/\\r/' ${path}; rm ${path}.bak`]
  if (seed % 4 === 0) await here.sh("git sparse-checkout set app")
  await here.sh(
    `${randomEdits(random, "staged", mine)}; git add -A --sparse; ${randomEdits(random, "user", mine)}; echo secret > .env`,
  )
  const merged =
    await here.sh(`cp -a . ~/oracle; cd ~/oracle; git add -A --sparse; git commit -qm Mine --allow-empty; git sparse-checkout disable
    if git merge -q --no-edit ${change.branch} >/dev/null; then git rev-parse HEAD^{tree}; fi`)
  const tree = () =>
    here.sh(
      "cp .git/index ~/index; export GIT_INDEX_FILE=~/index; git status >/dev/null; git add -A --sparse; git write-tree",
    )
  const [before, own] = [await here.sh(BYTES), await here.sh(OWN)]
  const isKept = () => readRow(here.ledger, id).details.settled === "kept"
  const commit = seed % 3 === 0

  async function strike(call) {
    const script = withFault(1 + random.below(12), random.pick(FAULTS), call)
    const { stdout, exitCode } = await here.spawn([process.execPath, "-e", script], { cwd: import.meta.dirname }).exited
    if (exitCode !== 0 || stdout.includes("struck")) seen.struck++
    await recoverKeeps(here.ledger)
    if (isKept()) expect(await tree()).toBe(merged)
    else expect([await here.sh(BYTES), await here.sh(OWN)]).toEqual([before, own])
  }

  await strike(`keepChanges(ledger, [${JSON.stringify(row)}], { commit: ${commit} })`)
  const [result] = isKept() ? [] : await keepChanges(here.ledger, [row], { commit })
  seen[isKept() ? "kept" : "refused"]++
  if (!isKept()) {
    if (merged)
      expect(["sparse", ...(commit ? ["conflict", "builds-on-uncommitted"] : [])]).toContain(
        result.code === "failed" ? result.reason : result.code,
      )
    expect([await here.sh(BYTES), await here.sh(OWN)]).toEqual([before, own])
    return
  }
  expect(await tree()).toBe(merged)
  if (commit) return expect(await here.sh(`git diff ${change.tip} HEAD; cat .env`)).toBe("secret\n")
  if (seed % 4 === 0) return
  await strike(`undoChange(ledger, ${JSON.stringify(readRow(here.ledger, id))})`)
  if (isKept()) await undoChange(here.ledger, readRow(here.ledger, id))
  expect([await here.sh(BYTES), await here.sh(OWN)]).toEqual([before, own])
})

test("the seeds have covered keeps, refusals and faults", () => {
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(0)
})
