// Each tool's small project gets a true verdict in a clone, with no settings, but for the port of Go's stand-in registry.

import { expect, test } from "bun:test"
import { useScriptedBackend } from "../../../internal/runs/src/scripted.fixture.ts"
import { PROJECTS } from "./projects.fixture.ts"
import { bash, CANARY, confined, project } from "./sandbox.fixture.ts"

test.each(Object.keys(PROJECTS))(
  "%s: the test passes, a package can be added, and broken source fails",
  async (tool) => {
    const { source, setUp, test: check, add } = PROJECTS[tool]
    await using machine = await project()
    const registry = await setUp(machine)
    const settings = { forward_ports: registry?.includes("127.0.0.1") ? [Number(new URL(registry).port)] : [] }
    const { run, ok } = await confined(machine, { clone: "a", settings })
    await ok(check)
    await ok(add, "zsh")
    await ok(`sed -i s/right/wrong/ ${source}; ! grep -rqs "${CANARY.replace("-", "[-]")}" ~`)
    expect((await run(check, "zsh")).exitCode).not.toBe(0)
    expect(machine.read(source)).toContain("right")
  },
)

test("a Python dependency is installed for the check although the lock file is of no use, and there is no pip", async () => {
  await using machine = await project({ workspace: { check: "check" } })
  await PROJECTS.python.setUp(useScriptedBackend(machine))
  machine.write({ "uv.lock": "unreadable" })
  const edit = `sed -i '/^version/a dependencies = ["second"]' pyproject.toml; echo 'import second' >> ${PROJECTS.python.source}`
  machine.model.script(bash(edit), "Done")
  const { verification } = JSON.parse((await machine.perks("run", "Use it", "--json")).stdout)
  expect(verification.verdict, verification.checks.at(-1).output).toBe("passes")
})
