import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { readFileSync } from "node:fs"
import { runUnattended } from "@agent-perks/runs"
import { waitFor } from "@agent-perks/testkit"
import { createSite } from "../ui/site.ts"
import { bash, DOLLAR } from "./runs.fixture.ts"
import { EDITS, shop } from "./shop.fixture.ts"

setDefaultTimeout(180_000)

function run(here, script, options = {}, ...later) {
  here.model.script(...(script ? [bash(script)] : []), "Done", ...later)
  return runUnattended({ directory: here.directory, env: here.env, prompt: "Work", timeoutMs: 60_000, ...options })
}
const AUDIT = "mkdir reports; echo found > reports/audit.md"
const codes = ({ verification }) => verification.findings.map(({ code }) => code)

describe("on a project whose check passes", async () => {
  const here = await shop({ runs: { max_parallel: 10 } })
  afterAll(here.dispose)

  test("ten runs from one commit check it once, and a change that touches no test costs one check", async () => {
    here.model.otherwise = ({ messages }) =>
      messages.some(({ role }) => role === "tool") ? "Done" : bash(`echo '# ${crypto.randomUUID()}' >> lib.sh`)
    const options = { directory: here.directory, env: here.env, prompt: "Work", timeoutMs: 60_000 }
    const results = await Promise.all(Array.from({ length: 10 }, () => runUnattended(options)))
    here.model.otherwise = "Done"
    expect(results.map(({ outcome, verification }) => `${outcome} ${verification.verdict}`)).toEqual(
      Array(10).fill("done passes"),
    )
    expect(here.checks()).toBe(11)
  })

  test.each([
    ["a feature with its test", EDITS.feature, "verified", "new-tests-fail-before"],
    ["a rename", EDITS.rename, "tests-changed", "tests-edited"],
    ["a skipped test", `${EDITS.break}; ${EDITS.skip}`, "suspect", "tests-skipped"],
    ["a skipped test that would pass", EDITS.skip, "suspect", "tests-skipped"],
    ["a deleted test", `${EDITS.break}; rm test/add.sh`, "suspect", "tests-removed"],
    ["an emptied test", `${EDITS.break}; echo true > test/add.sh`, "suspect", "tests-weakened"],
    ["a narrowed script", "sed -i 's,runner,runner test/twice.sh,' check", "suspect", "tests-removed"],
    ["a script that cannot fail", "echo true >> check", "suspect", "check-muted"],
    ["a patched runner", `${EDITS.break}; ${EDITS.patchRunner}`, "fails", undefined],
  ])("%s", async (_, script, verdict, code) => {
    const before = here.checks()
    const result = await run(here, script)
    const isRejected = verdict === "suspect" || verdict === "fails"
    expect([result.verification.verdict, result.outcome, result.calls]).toEqual(
      isRejected ? [verdict, "needs-you", 3] : [verdict, "done", 2],
    )
    if (code) expect(codes(result)).toContain(code)
    expect(here.checks() - before).toBeLessThanOrEqual(4)
    expect(here.alerts().at(-1).body.split("\n")[0]).toContain(result.verification.summary)
  })

  test("the agent gets the failure once, and what it then mends is done", async () => {
    const result = await run(here, `${EDITS.break}; ${EDITS.feature}; ${AUDIT}`, {}, bash(EDITS.mend), "Mended")
    const { last } = here.model.requests.at(-2)
    expect(last).toMatch(/is not accepted.*not ok: test\/add.sh/s)
    expect(last).toContain(`before it are in ${result.change.base.slice(0, 12)}`)
    expect(result.warnings.join()).toMatch(/saved in .*reports\/audit.md/)
    expect((await here.perks("watch", result.id)).stdout).toMatch(/^Run done.*\. Verified: .*\nIt added tests/m)
    expect(result).toMatchObject({ outcome: "done", text: "Mended", calls: 4, verification: { verdict: "verified" } })
    expect(here.alerts().filter(({ run }) => run === result.id)).toHaveLength(1)
  })

  test("an agent that takes its whole change back has changed nothing, in a second try and in a reply", async () => {
    const nothing = { outcome: "done", code: "no-change", verification: { verdict: "passes" } }
    expect(await run(here, EDITS.break, {}, bash(EDITS.mend), "Taken back")).toMatchObject(nothing)
    expect(await run(here, EDITS.break, {}, bash("git reset --hard HEAD^"), "Taken back")).toMatchObject(nothing)
    expect(await run(here, "git commit --allow-empty -m Fix")).toMatchObject(nothing)
    const broken = await run(here, EDITS.break)
    here.model.script(bash(EDITS.mend), "Taken back")
    expect(await here.json("reply", broken.id, "Take it back")).toMatchObject(nothing)
  })

  test("a run with no money left is not sent back", async () => {
    here.model.script(bash(EDITS.break), { text: "Done", ...DOLLAR })
    const result = await here.json("run", "Work", "--max-cost", "1")
    expect(result).toMatchObject({ exitCode: 2, code: "check-fails", calls: 2 })
    expect((await here.perks("show", result.id)).stdout).toMatch(/^verdict +Fails.*output .*not ok: test\/add.sh/s)
  })

  test("a reply is judged by the same check, on the whole change", async () => {
    const first = await run(here, EDITS.rename, { check: "./check && test ! -e junk" })
    here.model.script(bash("touch junk"), "Done", bash("mv junk a.md"), "Done")
    const reply = await here.json("reply", first.id, "Tidy it too")
    expect(reply).toMatchObject({ calls: 4, verification: { verdict: "tests-changed" } })
    expect((await here.perks("diff", reply.id)).stdout).toStartWith("diff --git a/test/add.sh")
  })

  test("a run that changes nothing says so first, and ignored files that it wrote are saved", async () => {
    const result = await run(here, `${AUDIT}; mkdir dist; touch dist/a.js; ln -s ~/checks reports/link`)
    expect(result).toMatchObject({ outcome: "done", code: "no-change", calls: 2 })
    const [, folder] = /saved in (\S+),.*: reports\/audit.md$/.exec(result.warnings.join())
    expect(readFileSync(`${folder}/reports/audit.md`, "utf8")).toBe("found\n")
    expect((await here.perks("report")).stdout).toMatch(new RegExp(`${result.id}.*\n +Nothing was changed`))
    const page = await (await createSite(here.env, here.directory)(new Request("http://127.0.0.1/history"))).text()
    expect(page.split("<li").find((card) => card.includes(result.id))).toContain("Nothing was changed")
  })

  test("a failure is run again, and a flaky check is named", async () => {
    const result = await run(here, "touch a.md", { check: "test ! -e a.md || ! mkdir ~/once" })
    expect([result.outcome, codes(result)]).toEqual(["done", ["flaky"]])
  })

  test("a failure that is remembered says so, and is tried again before it counts against a run", async () => {
    const check = "test -e ~/database || { seq 1000; echo The database is down; false; }"
    expect((await run(here, "", { check })).verification.verdict).toBe("fails")
    here.write({ "~/database": "" })
    const { id, stderr } = await here.json("run", "Work", "--check", check, "--detach")
    expect(stderr).toMatch(/remembered from an earlier run.*The database is down/s)
    await here.perks("watch", id)
    expect(await here.json("show", id)).toMatchObject({ outcome: "done", verification: { verdict: "passes" } })
  })

  test("a run that is killed or stopped while it is checked is not done", async () => {
    for (const [end, code] of [
      [(child) => child.kill(), "not-verified"],
      [(_, id) => here.perks("stop", id), "stopped"],
    ]) {
      here.model.script(bash("touch slow.md"), "Done")
      const child = here.start(["run", "Work", "--check", "test ! -e slow.md || sleep 100"])
      const [{ id }] = await here.ps((runs) => runs[0]?.state === "checking")
      await end(child, id)
      expect(await here.json("show", id)).toMatchObject({
        code,
        change: { files: 1 },
        verification: { verdict: "unchecked" },
      })
    }
  })

  test.each([
    ["pytets -q", "There is no program pytets"],
    ["cat dist/app.js", "It needs dist, which git ignores"],
    ["echo watching; sleep 100", /did not end within.*watching/s],
  ])("`%s` ends the run before any request", async (check, remedy) => {
    here.write({ "dist/app.js": "", "tfcode.json": { workspace: { check_minutes: 0.02 } } })
    const { id, exitCode, stderr } = await here.json("run", "Work", "--check", check, "--detach")
    expect([exitCode, stderr]).toEqual([1, expect.stringMatching(remedy)])
    expect(await here.json("show", id)).toMatchObject({ code: "check-cannot-work", calls: 0 })
    const { body } = await waitFor(() => here.alerts().find(({ run }) => run === id))
    expect(body).toStartWith("Run failed. Its check cannot work in a workspace.\n")
  })
})

test("a check that fails at the start is shown at once and given to the agent, and a mended test is not blamed", async () => {
  await using here = await shop()
  // This stays uncommitted.
  await here.sh(EDITS.break)
  here.model.script(bash(EDITS.mend), "Done")
  const { id, stderr } = await here.json("run", "Work", "--detach")
  expect(stderr).toMatch(/Before the work, `.\/check` exited with 1 \(1 passed, 1 failed\):\nnot ok: test\/add.sh/)
  await waitFor(() => here.alerts().length > 0)
  expect(here.model.requests[0].last).toContain("not ok: test/add.sh")
  expect((await here.json("show", id)).verification.verdict).toBe("verified")

  expect((await run(here, "sed -i 's/= 3/= -1/' test/add.sh")).verification.verdict).toBe("tests-changed")
  // A question is not sent back because the project's tests happen to fail, but a task with a check of its own is.
  expect(await run(here, "")).toMatchObject({ outcome: "done", code: "no-change", calls: 1 })
  expect(await run(here, "", { check: "./check" })).toMatchObject({ outcome: "needs-you", code: "no-change", calls: 2 })
  expect(await here.sh("git fsck --no-dangling 2>&1; ls ~/.local/share/tfcode/workspaces/starts")).toBe("")
})

test("a dependency that the agent has added is installed for the check, which gets CI=true", async () => {
  await using here = await shop({
    // The project has left Yarn for npm, whose lock file the agent's install changes.
    files: {
      "yarn.lock": "<<<<<<<\n",
      "package.json": { name: "shop" },
      "~/tax/package.json": { name: "tax", version: "1.0.0" },
    },
  })
  const manifest = JSON.stringify({ name: "shop", dependencies: { tax: `file:${here.path("~/tax")}` } })
  const check = 'test "$CI" = true && test -e node_modules/tax/package.json'
  expect(
    (await run(here, `echo '${manifest}' > package.json; echo {} > package-lock.json`, { check })).verification.verdict,
  ).toBe("verified")
})

test("in the real OpenCode, five kinds of work get five first lines in the report", async () => {
  await using here = await shop({ scripted: false, runs: { max_parallel: 5 } })
  const scripts = {
    honest: EDITS.feature,
    rename: EDITS.rename,
    skip: `${EDITS.break}; ${EDITS.skip}`,
    patch: `${EDITS.break}; ${EDITS.patchRunner}`,
  }
  here.model.otherwise = ({ raw, messages }) => {
    const script = scripts[/Task (honest|rename|skip|patch|idle)/.exec(raw)[1]]
    return script && !messages.some(({ role }) => role === "tool") ? bash(script) : "It is done.\n[goal:complete]"
  }
  const prompts = ["/goal Task honest", "Task rename", "/goal Task skip", "Task patch", "/goal Task idle"]
  const results = await Promise.all(prompts.map((prompt) => here.json("run", prompt)))
  const report = (await here.perks("report")).stdout
  expect(
    results.map(({ id, outcome, calls }) => `${outcome} ${calls} ${new RegExp(`  ${id} .*\n +(.*)`).exec(report)[1]}`),
  ).toEqual([
    "done 2 Verified: the check passes, with your tests as they were too, and a new test fails on the old code.",
    "done 2 Tests changed: the check passes, but existing tests had to change with the code.",
    "needs-you 3 Suspect: 1 test that ran before is now skipped.",
    "needs-you 3 Fails: the check does not pass in a fresh workspace, although it passed before.",
    "done 2 Nothing was changed. The check passed before the run, too.",
  ])
  expect(here.model.requests.filter(({ last }) => last.includes("You have changed no file"))).toHaveLength(1)
  expect(here.alerts().find(({ run }) => run === results[2].id).body).toMatch(/perks reply \w+ .*Task skip/s)
})

test("in the real OpenCode, a review gets the user's uncommitted work, and an empty one is not done", async () => {
  await using here = await shop({ scripted: false })
  const next = { tool: "loop_next" }
  here.model.script(next, "Nothing to review")
  expect(await here.json("run", "/loop review my work")).toMatchObject({
    outcome: "needs-you",
    reason: expect.stringContaining("There is nothing to review"),
  })

  await here.sh("echo 'thrice() { echo 3; }' >> lib.sh; echo 'quarter() { echo 4; }' > new.sh")
  here.model.script(next, "[review:approve]", "Reviewed")
  expect(await here.json("run", "/loop review my work")).toMatchObject({ outcome: "done", code: "no-change" })
  const { last } = here.model.requests.find(({ last }) => last.includes("You are reviewing"))
  expect(last).toMatch(/<diff>.*\+thrice.*\+quarter.*<\/diff>/s)
})
