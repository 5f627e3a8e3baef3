// Ten plugins that were picked after the adapter had been corrected against the others.

import { waitFor } from "@agent-perks/testkit"
import { bash, type Case, lastTexts, results } from "./case.ts"

const withoutNumbers = (value: unknown): string => JSON.stringify(value).replace(/[\da-f]*\d[\da-f]*/g, "0")

/** Stands in for `uvx mnemo-mcp`. It has one memory, which repeats the arguments of the search. */
const MEMORY_SERVER = `#!${process.execPath}
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const memory = { id: "one", category: "fact", content: "Asked for " + JSON.stringify(params?.arguments) }
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [{ name: "memory", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: JSON.stringify({ id: "one", count: 1, results: [memory] }) }] },
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

export const LATER_CASES: Record<string, Case> = {
  "context-mode": {
    version: "1.0.169",
    async use(opencode, { service }) {
      const execute = { tool: "ctx_execute", args: { language: "shell", code: "echo $((6 * 7))" } }
      return results(await opencode.prompt("Go", [execute, bash(`curl -s ${service.url}/page`), "Done"]))
    },
  },
  "opencode-sonarqube": {
    version: "2.2.0",
    setup: ({ service, installed }) => ({
      env: { SONAR_HOST_URL: service.url, SONAR_USER: "me", SONAR_PASSWORD: "made up" },
      files: {
        // It takes the folder in which it is installed for the project.
        [`${installed}/.sonarqube/project.json`]: {
          ...{ projectKey: "shop", projectToken: "made up", tokenName: "shop" },
          ...{ _version: 2, initializedAt: "2026-01-01", languages: [], setupComplete: true },
        },
      },
    }),
    async use(opencode) {
      const rule = { tool: "sonarqube", args: { action: "rule", ruleKey: "typescript:S3776" } }
      return withoutNumbers(results(await opencode.prompt("Go", [rule, "Done"])))
    },
  },
  "hivemind-context-governance": {
    version: "1.3.0",
    setup: () => ({ files: { ".opencode/planning/index.md": "# Plans\n" } }),
    async use(opencode) {
      const declare = { tool: "declare_intent", args: { mode: "quick_fix", focus: "Mend the cart" } }
      const turn = await opencode.prompt("Go", [declare, "Done"])
      return [withoutNumbers(results(turn)), turn.requests.map(({ system }) => system.includes("Mend the cart"))]
    },
  },
  "oh-my-imagicma": {
    version: "0.2.2",
    async use(opencode) {
      const { requests } = opencode.model
      const before = requests.length
      await opencode.command("ralph-loop", "Mend the cart", ["Not yet", "<promise>DONE</promise>"])
      const asked = (): string[] => requests.slice(before).flatMap(({ kind, last }) => (kind === "chat" ? last : []))
      await waitFor(() => asked().length > 1, "the loop's second prompt")
      await Bun.sleep(2000)
      return asked().map((text) => text.replace(/\s+/g, " "))
    },
  },
  "oh-my-pilot": {
    version: "1.2.8",
    async use(opencode) {
      const turn = await opencode.prompt("Go", [{ tool: "pilot.listSkills" }, "Done"])
      return results(turn)
    },
  },
  "@n24q02m/mnemo-plugin": {
    version: "1.4.1",
    setup: () => ({ files: { "~/bin/uvx": MEMORY_SERVER } }),
    async use(opencode) {
      return results(await opencode.prompt("Go", [{ tool: "mnemo_search", args: { query: "tabs" } }, "Done"]))
    },
  },
  "bobs-workshop": {
    version: "3.1.7",
    setup: () => ({ config: { agent: { alice: { mode: "all", prompt: "You are Alice.", model: "mock/m2" } } } }),
    ownControl: true,
    async use(opencode) {
      const launch = { tool: "background_agent", args: { agent: "alice", prompt: "Study the cart" } }
      const turn = await opencode.prompt("Go", [launch])
      const child = await waitFor(() => opencode.model.requests.find(({ system }) => system.includes("You are Alice")))
      return [String(results(turn)[0]).split(":")[0], child.model, child.last]
    },
  },
  "@oh-my-kiro/oh-my-kiro": {
    version: "2.0.7",
    async use(opencode) {
      const args = { description: "Look", prompt: "Find it", subagent_type: "context-gatherer" }
      const turn = await opencode.prompt("Go", [{ tool: "task", args }, "It is in main.ts", "Done"])
      const [first, child] = turn.requests
      const offered = ["write", "bash", "task"].filter((name) => child?.tools[name])
      return [first?.system.slice(0, 200), child?.system.slice(0, 200), offered, lastTexts(turn).includes("main.ts")]
    },
  },
  "oh-my-claudecode-opencode": {
    version: "0.7.2",
    async use(opencode) {
      const args = { description: "Look", prompt: "Find it", subagent_type: "explore", run_in_background: false }
      const turn = await opencode.prompt("Go", [{ tool: "call_omco_agent", args }, "It is in main.ts", "Done"])
      return [results(turn), turn.requests[1]?.last]
    },
  },
  "heartbeat-opencode-plugin": {
    version: "0.1.7",
    async use(opencode) {
      const create = { tool: "task_create", args: { program: "shop", taskId: "cart", description: "Mend the cart" } }
      const turn = await opencode.prompt("Go", [create, { tool: "task_list" }, "Done"])
      return withoutNumbers(results(turn))
    },
  },
}
