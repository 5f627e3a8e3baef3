// One tool call's before and after hooks, through the real dispatcher, with the freshness check, against spawning one
// `sh -c :` in the same run. Each manifest has ten rules, all on those two hooks: exact tools, substrings, regular
// expressions, a folder, a transform and an append. Calls rotate over four tools, and none is blocked, so every rule is
// tried. The last two rows compare ten times the rules with ten calls, and ten times the size with one spawn.

import { spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { hostContext } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { createDispatcher, type Dispatcher, type PluginInput } from "@agent-perks/core"
import { createSandbox, type Sandbox } from "@agent-perks/testkit"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { Manifests } from "../src/index.ts"

function manifest(index: number): object {
  const block = (match: object): object => ({ match, action: { type: "block", message: "no" } })
  const append = (match: object): object => ({ match, action: { type: "append", text: "." } })
  return {
    name: `guard-${index}`,
    hooks: {
      "tool.execute.before": [
        block({ tool: `mcp_tool_${index}` }),
        block({ tool: "bash", argsContains: `drop table t${index}` }),
        block({ argsContains: `secret-${index}.pem` }),
        block({ tool: "bash", regex: { command: `\\bgit\\s+push\\b.*release-${index}\\b` } }),
        block({ tool: "edit", regex: { filePath: `(?i)/generated${index}/.*\\.ts$` } }),
        block({ tool: "bash", cwdPrefix: `vendor-${index}/` }),
        {
          match: { tool: "bash", argsContains: `yarn${index} ` },
          action: { type: "transform", path: "command", find: "yarn", replace: "bun" },
        },
      ],
      "tool.execute.after": [
        append({ tool: "grep" }),
        append({ argsContains: `TODO-${index}` }),
        {
          match: { tool: "read" },
          action: { type: "transform", path: "output", find: `internal-${index}`, replace: "" },
        },
      ],
    },
  }
}

const CALLS = 400

type Project = Sandbox & Pick<Dispatcher, "trigger">

async function project(count: number): Promise<Project> {
  const files = Array.from({ length: count }, (_, index) => [
    `.tfcode/plugin/guard-${index}/plugin.json`,
    manifest(index),
  ])
  const sandbox = await createSandbox({ files: Object.fromEntries(files) })
  const place = { directory: sandbox.directory, client: {} } as PluginInput
  const input = { ...place, perks: { ...hostContext(place, sandbox.env), config: await loadConfig(sandbox) } }
  const hooks = await Manifests(input as unknown as PluginInput)
  const { trigger, dispose } = createDispatcher([{ name: "plugins", hooks }])
  sandbox.onDispose(dispose)
  const call = { tool: `mcp_tool_${count - 1}`, sessionID: "s", callID: "c" }
  const blocked = await trigger("tool.execute.before", call, { args: {} }).then(
    () => false,
    () => true,
  )
  if (!blocked) throw new Error("The manifests did not load")
  return { ...sandbox, trigger }
}

function perCall(at: Project, size: number): () => Promise<number> {
  const code = "const total = items.reduce((sum, item) => sum + item.price, 0)\n".repeat(size)
  const calls: [string, object][] = [
    [
      "bash",
      { command: "git status --short && bun test src/cart.test.ts".repeat(size / 10), description: "Runs tests" },
    ],
    ["read", { filePath: "/home/me/shop/src/cart.ts" }],
    ["edit", { filePath: `${at.directory}/src/cart.ts`, oldString: code, newString: code }],
    ["grep", { pattern: "price", path: "src" }],
  ]
  async function run(): Promise<void> {
    for (let index = 0; index < CALLS; index++) {
      const [tool, args] = calls[index % calls.length] as [string, object]
      const call = { tool, sessionID: "s", callID: `c${index}` }
      await at.trigger("tool.execute.before", call, { args })
      await at.trigger("tool.execute.after", { ...call, args }, { title: "", output: code, metadata: {} })
    }
  }
  return async () => ((await elapsedMs(run)) * 1000) / CALLS
}

async function spawnShell(): Promise<number> {
  const run = async (): Promise<void> => {
    for (let index = 0; index < 40; index++) await once(spawn("sh", ["-c", ":"]), "close")
  }
  return ((await elapsedMs(run)) * 1000) / 40
}

export default async function hooks(): Promise<Row[]> {
  await using usual = await project(20)
  await using many = await project(200)
  // A file that has only just been written is read again at each call.
  await sleep(100)
  const { small, large, more, shell } = await race(11, {
    small: perCall(usual, 10),
    large: perCall(usual, 100),
    more: perCall(many, 10),
    shell: spawnShell,
  })
  return [
    { case: "A tool call under 200 rules", peer: "one sh -c :", ours: small, theirs: shell, unit: "µs", target: 10 },
    {
      case: "A tool call under 2,000 rules",
      peer: "ten under 200",
      ours: more,
      theirs: small * 10,
      unit: "µs",
      target: 1,
    },
    { case: "A tool call ten times the size", peer: "one sh -c :", ours: large, theirs: shell, unit: "µs" },
  ]
}
