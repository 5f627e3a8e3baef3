// `perks run` gives a true verdict in the projects that are hardest to clone, with nothing but a check in their settings.

import { expect, test } from "bun:test"
import { useScriptedBackend } from "../../../internal/runs/src/scripted.fixture.ts"
import { PROJECTS } from "./projects.fixture.ts"
import { bash, NO_SETTINGS, project } from "./sandbox.fixture.ts"

const withCheck = ({ test: check }) => ({ workspace: { check } })

const TRUE_VERDICTS = [
  { outcome: "needs-you", verdict: "fails", agentSawItPass: false },
  { outcome: "done", verdict: "passes", agentSawItPass: true },
]

/** How a run ends whose agent breaks the source, and how one ends whose agent leaves it working. */
async function verdicts(machine, { source, test: check }) {
  const found = []
  for (const edit of [`sed -i s/right/wrong/ ${source}`, `cat >> ${source} <<EOF\n\nEOF`]) {
    const earlier = machine.model.requests.length
    machine.model.script(bash(`${edit}\n${check} > /dev/null 2>&1; echo "its own test: $?"`), "Done")
    const { outcome, change, reason, verification } = JSON.parse(
      (await machine.perks("run", "Tidy up", "--json")).stdout,
    )
    expect(change?.paths, reason).toEqual([source])
    const agentSawItPass = machine.model.requests.slice(earlier).some(({ last }) => last.includes("its own test: 0"))
    found.push({ outcome, verdict: verification.verdict, agentSawItPass })
  }
  return found
}

test("a Python project with an activated editable install gets a true verdict", async () => {
  await using machine = await project(withCheck(PROJECTS.python), NO_SETTINGS)
  await PROJECTS.python.setUp(machine)
  expect(await verdicts(machine, PROJECTS.python)).toEqual(TRUE_VERDICTS)
})

test("so it does without the sandbox, where the clone is not at the checkout's path", async () => {
  await using machine = await project({ ...withCheck(PROJECTS.python), perks: { sandbox: false } })
  await PROJECTS.python.setUp(machine)
  expect(await verdicts(machine, PROJECTS.python)).toEqual(TRUE_VERDICTS)
})

test("a pnpm monorepo with a submodule gets a true verdict under zsh", async () => {
  await using machine = await project(withCheck(PROJECTS.pnpm), { ...NO_SETTINGS, env: { SHELL: "/bin/zsh" } })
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
  expect(await verdicts(machine, PROJECTS.pnpm)).toEqual(TRUE_VERDICTS)

  useScriptedBackend(machine).model.script(bash("echo 'throw 1' >> shared/index.js"), "Done")
  const { outcome, verification } = JSON.parse((await machine.perks("run", "Tidy the submodule", "--json")).stdout)
  expect([outcome, verification.verdict]).toEqual(["needs-you", "fails"])
})
