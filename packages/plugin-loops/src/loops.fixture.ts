import { startAlerted } from "../../plugin-notify/src/alerts.fixture.ts"

export const next = (step) => ({ tool: "loop_next", args: { step } })
export const done = (args = {}) => ({ tool: "loop_done", args })
export const APPROVE = "Looks right.\n[review:approve]"
export const changes = (finding) => `${finding}\n[review:changes]`

const step = (name, more) => ({ name, prompt: `Do the ${name} step.`, ...more })

const definitions = {
  // The specification's example.
  "fix-bug": {
    steps: [
      step("read", { agent: "general" }),
      step("build"),
      step("test"),
      step("review", { review: true }),
      step("report", { agent: "TF Engineer" }),
    ],
  },
  swaps: {
    steps: [
      step("look", { agent: "explore", skills: ["tidy"] }),
      step("think", { model_swap: "mock/m2", compaction: "Keep the file names." }),
    ],
  },
  checked: { steps: [step("make", { check: "test -e made", max_visits: 3 }), step("ship")] },
  reviewed: {
    steps: [step("build"), step("polish"), step("review", { reviewer: "critic", back_to: "build", max_visits: 2 })],
  },
  thrifty: { steps: [step("a"), step("b")], max_cost: 0.01 },
  "no-agent": { steps: [step("a"), step("b", { agent: "nobody" })] },
  "no-model": { steps: [step("a", { model_swap: "mock/m9" })] },
  "no-skill": { steps: [step("a", { skills: ["flying"] })] },
}

export async function startLoops(way) {
  const opencode = await startAlerted(way, ["loops"], {
    settings: { loops: { definitions, cooldown_ms: 0 } },
    files: {
      "sum.js": "a - b\n",
      ".env": "KEY=private\n",
      "~/.config/opencode/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies\n---\nSweep the floor first.",
    },
    config: {
      agent: {
        general: { permission: { webfetch: "deny" } },
        "TF Engineer": { prompt: "You are the engineer.", model: "mock/m2", permission: { edit: "deny" } },
        critic: { prompt: "You are the critic.", mode: "subagent" },
      },
    },
  })
  const git = (...args) =>
    opencode.spawn(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", ...args]).exited
  await git("add", "sum.js")
  await git("commit", "-m", "Start")

  /** Runs a loop in a new session to its stop. `requests` include the reviewer's. */
  async function walk(args, script) {
    const from = opencode.model.requests.length
    const { sessionID } = await opencode.command("loop", args, script)
    return {
      ...(await opencode.stopped(sessionID)),
      requests: opencode.model.requests.slice(from).filter(({ kind }) => kind === "chat"),
    }
  }
  return Object.assign(opencode, { walk })
}
