// Each tool's small project gets a true verdict in a clone, with no settings, but for the port of Go's stand-in registry.

import { expect, test } from "bun:test"
import { PROJECTS } from "./projects.fixture.ts"
import { bash, CANARY, confined, NO_SETTINGS, project } from "./sandbox.fixture.ts"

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

/** Whether a goal is done whose agent breaks the source, and whether one is whose agent leaves it working. */
async function verdicts(machine, { source, test: check }) {
  const found = []
  for (const edit of [`sed -i s/right/wrong/ ${source}`, `cat >> ${source} <<EOF\n\nEOF`]) {
    const earlier = machine.model.requests.length
    machine.model.script(bash(`${edit}\n${check} > /dev/null 2>&1; echo "its own test: $?"`), "[goal:complete]")
    const { stdout } = await machine.perks("run", `/goal Tidy up --check "${check}" --max-turns 1`, "--json")
    const { outcome, change, reason } = JSON.parse(stdout)
    expect(change?.paths, reason).toEqual([source])
    const sawItPass = machine.model.requests.slice(earlier).some(({ last }) => last.includes("its own test: 0"))
    expect(sawItPass, reason).toBe(outcome === "done")
    found.push(outcome === "done")
  }
  return found
}

test.each([true, false])(
  "a Python project with an activated editable install gets a true verdict: sandbox %p",
  async (sandbox) => {
    await using machine = await project(sandbox ? {} : { perks: { sandbox } }, NO_SETTINGS)
    await PROJECTS.python.setUp(machine)
    expect(await verdicts(machine, PROJECTS.python)).toEqual([false, true])
  },
)

test("a pnpm monorepo with a submodule gets a true verdict under zsh", async () => {
  await using machine = await project({}, { ...NO_SETTINGS, env: { SHELL: "/bin/zsh" } })
  await PROJECTS.pnpm.setUp(machine)
  machine.write({
    "~/shared/package.json": { name: "shared", version: "1.0.0", dependencies: { second: "1.0.0" } },
    "~/shared/index.js": 'require("second")\n',
    "~/shared/.gitignore": "node_modules\n",
    "pnpm-workspace.yaml": "packages: [lib, shared]\n",
    "test.js": `require("./shared"); require("child_process").execSync("git -C shared log")\n${machine.read("test.js")}`,
  })
  await machine.sh(`git -C ~/shared init -q; git -C ~/shared add -A; git -C ~/shared commit -qm Shared
    git -c protocol.file.allow=always submodule -q add ~/shared; pnpm install; git add -A; git commit -qm Monorepo`)
  expect(await verdicts(machine, PROJECTS.pnpm)).toEqual([false, true])
})
