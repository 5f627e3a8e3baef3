import { startAlerted } from "../../plugin-notify/src/alerts.fixture.ts"

export const DONE = "It works.\n[goal:complete]"
export const bash = (command, more) => ({ tool: "bash", args: { command }, ...more })

let count = 0
/** A reply that is never the same twice. */
export const fresh = (more) => ({ text: `Working on part ${++count}`, ...more })

/** A small repository whose one test fails. */
const REPOSITORY = {
  "sum.js": "export const sum = (a, b) => a - b\n",
  "sum.test.js":
    'import { expect, test } from "bun:test"\nimport { sum } from "./sum.js"\ntest("adds", () => expect(sum(1, 2)).toBe(3))\n',
}

export async function startGoals(way, options) {
  const opencode = await startAlerted(way, ["goal"], {
    files: REPOSITORY,
    settings: { goal: { cooldown_ms: 0 } },
    ...options,
  })
  opencode.model.otherwise = () => fresh()
  /** Sets a goal in a new session, and waits for its stop. A step of the script is also given the session's id. */
  async function pursue(args, script = [], body = {}) {
    const { sessionID } = await opencode.command("goal", args, script, body)
    return { ...(await opencode.stopped(sessionID)), requests: opencode.calls(sessionID) }
  }
  return Object.assign(opencode, { pursue })
}
