import { globSync, readFileSync } from "node:fs"
import { dirname } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { readOutcomes } from "@agent-perks/ledger"
import type { Reply, Sandbox } from "@agent-perks/testkit"

export interface Contender {
  name: string
  plugin: URL
  /** How its prompt tells a model to claim completion. */
  claim: Reply
  /** How the goal stands, by the plugin's own records. */
  outcome(sandbox: Sandbox, sessionID: string): string
}

export const OURS: Contender = {
  name: "Perks",
  plugin: new URL("../src/index.ts", import.meta.url),
  claim: { text: "It is done.\n[goal:complete]" },
  outcome: ({ env }, id) => readOutcomes({ env }).findLast(({ sessionID }) => sessionID === id)?.outcome ?? "active",
}

export const PEER: Contender = {
  name: "@bybrawe/opencode-goal",
  plugin: pathToFileURL(dirname(dirname(fileURLToPath(import.meta.resolve("@bybrawe/opencode-goal"))))),
  claim: { tool: "opencode_goal_complete", args: { summary: "It is done." } },
  outcome(sandbox, id) {
    const stored = globSync(".opencode/goals/**/*.json", { cwd: sandbox.directory })
    const goals = stored.map(
      (file) => JSON.parse(readFileSync(sandbox.path(file), "utf8")) as { sessionID?: string; status?: string },
    )
    return goals.find(({ sessionID }) => sessionID === id)?.status ?? "unknown"
  },
}
