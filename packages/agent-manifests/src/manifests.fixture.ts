import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { hostContext, protectEdits } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { createDispatcher } from "@agent-perks/core"
import { openManifests } from "./api.ts"
import { Manifests } from "./index.ts"

export const PLUGIN = join(import.meta.dirname, "index.ts")
export const HUB = join(import.meta.dirname, "../../host/src/index.ts")
export const BIN = join(import.meta.dirname, "../../host/src/bin.ts")

export const fileOf = (name) => `.tfcode/plugin/${name}/plugin.json`
export const withRules = (hook, ...rules) => ({ name: "one", hooks: { [hook]: rules } })
export const before = (...rules) => withRules("tool.execute.before", ...rules)
export const blocking = (argsContains) => ({ match: { argsContains }, action: { type: "block", message: "no" } })
export const withTool = (handler, properties = { value: {} }) => ({
  name: "one",
  tools: { mine: { description: "Mine", parameters: { type: "object", properties }, handler } },
})

/** The specification's example, with scripts that leave a trace. */
export const COMMIT_GUARD = {
  [fileOf("commit-guard")]: {
    name: "commit-guard",
    description: "Guards deploys and adds a deploy tool",
    enabled: true,
    tools: {
      deploy: {
        description: "Deploy the current branch to staging",
        parameters: { type: "object", properties: { env: { type: "string" } }, required: ["env"] },
        handler: { type: "shell", command: "scripts/deploy.sh {{env}}", timeoutMs: 60000 },
      },
    },
    hooks: {
      "tool.execute.before": [
        {
          match: { tool: "bash", argsContains: "rm -rf /" },
          action: { type: "block", message: "destructive command blocked by commit-guard" },
        },
      ],
      "tool.execute.after": [{ match: { tool: "grep" }, action: { type: "append", text: "\n(checked)" } }],
      event: [{ match: { type: "session.idle" }, action: { type: "shell", command: "scripts/notify.sh" } }],
      "chat.system.transform": [{ action: { type: "append", text: "\nExtra guardrail context." } }],
      "shell.env": [{ match: { cwdPrefix: "rust/" }, action: { type: "set", env: { CARGO_TERM_COLOR: "0" } } }],
    },
  },
  ".tfcode/plugin/commit-guard/scripts/deploy.sh": '#!/bin/sh\necho "deployed to $1"\n',
  ".tfcode/plugin/commit-guard/scripts/notify.sh": '#!/bin/sh\ncat > "$PERKS_PROJECT/idle.json"\n',
}

/** A project in a temporary folder, with the plugin running under the real dispatcher. */
export async function project(manifests = [], files = {}, variables = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "manifests-")))
  const directory = join(root, "project")
  const env = {
    PATH: process.env.PATH,
    HOME: join(root, "home"),
    OPENCODE_TEST_MANAGED_CONFIG_DIR: join(root, "managed"),
    ...variables,
  }
  const path = (file) => join(directory, file)
  function write(more) {
    for (const [file, content] of Object.entries(more)) {
      const text = typeof content === "string" ? content : JSON.stringify(content, null, 2)
      mkdirSync(dirname(path(file)), { recursive: true })
      writeFileSync(path(file), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 })
    }
  }
  write({ ".git/HEAD": "", ...Object.fromEntries(manifests.map((one) => [fileOf(one.name), one])), ...files })

  const logged = []
  const client = { app: { log: async ({ body }) => logged.push(body.message) }, tui: { showToast: async () => {} } }
  const perksConfig = await loadConfig({ directory, env })
  const asked = []
  async function onConsent(text) {
    asked.push(text)
    return self.approve()
  }
  const perks = { ...hostContext({ client, directory }, env, { onConsent }), config: perksConfig }
  const start = () => Manifests({ client, directory, worktree: directory, perks })
  const dispatch = (hooks) => ({
    hooks,
    ...createDispatcher([
      { name: "plugins", hooks },
      { name: "perks", hooks: protectEdits(perks) },
    ]),
  })
  let host = dispatch(await start())
  let calls = 0
  const callOf = (tool) => ({ tool, sessionID: "s", callID: `c${calls++}` })
  const context = { sessionID: "s", abort: new AbortController().signal }

  const self = {
    directory,
    path,
    write,
    logged,
    asked,
    approve: () => true,
    api: openManifests(perksConfig),
    trigger: (...args) => host.trigger(...args),
    emit: (event) => host.emit(event),
    /** The arguments as the rules leave them, or the message that blocked the call. */
    before: (tool, args) =>
      host.trigger("tool.execute.before", callOf(tool), { args }).then(
        (output) => output.args,
        (error) => error.message,
      ),
    after: (tool, output, args = {}) =>
      host.trigger("tool.execute.after", { ...callOf(tool), args }, { title: "t", output, metadata: {} }),
    tools: () => Object.keys(host.hooks.tool),
    call: (tool, args) => host.hooks.tool[tool].execute(args, context),
    manage: (action, args) => self.call("plugin_manage", { action, ...args }),
    async restart() {
      await host.dispose()
      host = dispatch(await start())
    },
    async [Symbol.asyncDispose]() {
      await host.dispose()
      rmSync(root, { recursive: true, force: true })
    },
  }
  return self
}
