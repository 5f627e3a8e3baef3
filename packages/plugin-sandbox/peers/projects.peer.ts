// Each tool's small project gets a true verdict in a clone, with no settings but the port of its stand-in registry.

import { expect, test } from "bun:test"
import { PROJECTS } from "./projects.fixture.ts"
import { bash, CANARY, confined, project } from "./sandbox.fixture.ts"

test.each(Object.keys(PROJECTS))(
  "%s: the test passes, a package can be added, and broken source fails",
  async (tool) => {
    const { source, setUp, test: check, add } = PROJECTS[tool]
    await using machine = await project()
    const registry = await setUp(machine)
    const settings = { forward_ports: registry ? [Number(new URL(registry).port)] : [] }
    const { run, ok } = await confined(machine, { clone: "a", settings })
    await ok(check)
    await ok(add, "zsh")
    await ok(`sed -i s/right/wrong/ ${source}; ! grep -rqs "${CANARY.replace("-", "[-]")}" ~`)
    expect((await run(check, "zsh")).exitCode).not.toBe(0)
    expect(machine.read(source)).toContain("right")
  },
)

/** The outcomes of a goal whose agent breaks the source, and of one whose agent leaves it working. */
async function verdicts(machine, { source, test: check }) {
  const outcomes = []
  for (const edit of [`sed -i s/right/wrong/ ${source}`, `cat >> ${source} <<EOF\n\nEOF`]) {
    machine.model.script(bash(edit), "[goal:complete]")
    const { stdout } = await machine.perks("run", `/goal Tidy up --check "${check}" --max-turns 1`, "--json")
    const { outcome, change, reason } = JSON.parse(stdout)
    expect(change?.files, reason).toBe(1)
    outcomes.push(outcome === "done")
  }
  return outcomes
}

test("a run in a Python project with an activated editable install gets a true verdict", async () => {
  await using machine = await project({ perks: { goal: true } })
  await PROJECTS.python.setUp(machine)
  expect(await verdicts(machine, PROJECTS.python)).toEqual([false, true])
})
