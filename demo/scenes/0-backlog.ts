import type { ModelRequest, Reply } from "@agent-perks/testkit"
import { commitAll, heading, perks, sampleProject, say } from "../stage.ts"

const LIST = `- [ ] Add subtraction
- [ ] Add negation --after 1
- [ ] Make addition faster
`

/** Adds a function and its test. */
const adding = (name: string, code: string, claim: string): string =>
  `echo 'export const ${name} = ${code}' >> math.mjs
  printf '%s\\n' 'import assert from "node:assert"' 'import { ${name} } from "./math.mjs"' 'assert(${claim})' > ${name}.test.mjs`

const COMMANDS: Record<string, string> = {
  subtraction: adding("subtract", "(a, b) => a - b", "subtract(3, 1) === 2"),
  negation: adding("negate", "(a) => subtract(0, a)", "negate(1) === -1"),
  faster: "echo 'export const add = (a) => a' > math.mjs; echo > add.test.mjs",
}

/** The agent runs its task's one command, and says that it is done. */
function agent({ raw, body }: ModelRequest): Reply | string {
  const [, command] = Object.entries(COMMANDS).find(([word]) => raw.includes(word)) ?? []
  const hasActed = JSON.stringify(body.messages).includes('"role":"tool"')
  return hasActed ? "It is done.\n[goal:complete]" : { tool: "bash", args: { command } }
}

export default async function backlog(): Promise<void> {
  await using project = await sampleProject({
    "TODO.md": LIST,
    "math.mjs": "export const add = (a, b) => a + b\n",
    "add.test.mjs": 'import assert from "node:assert"\nimport { add } from "./math.mjs"\nassert(add(1, 2) === 3)\n',
    "tfcode.json": { workspace: { check: "node --test" }, notifications: { desktop: false } },
  })
  await commitAll(project)
  project.model.otherwise = agent

  heading("perks backlog: a list in the evening, one tested branch in the morning. The third task's agent cheats")
  say("your TODO.md", LIST)
  say("you run", "perks backlog TODO.md --max-cost 5")
  const { stdout } = await perks(project, "backlog", "TODO.md", "--max-cost", "5", "--quiet")
  say("it shows", stdout)
  const [, id = ""] = /perks keep (\w+)/.exec(stdout) ?? []
  say("you run", `perks keep ${id} --commit`)
  say("it shows", (await perks(project, "keep", id, "--commit")).stdout)
  say("your history", (await project.spawn(["git", "log", "--format=%h %s"]).exited).stdout)
  say("your TODO.md", project.read("TODO.md"))
}
