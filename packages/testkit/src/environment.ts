import { delimiter, dirname, join } from "node:path"
import { offlineVariables } from "@agent-perks/opencode/testing"
import { rgPath } from "@vscode/ripgrep"

/** Nothing listens on the discard port, so whatever is pointed here fails at once without leaving the machine. */
const NOWHERE = "http://127.0.0.1:9"

/**
 * Under `bun test`, these save about a fifth of the CPU time of each start, in OpenCode and in Bun. Benchmarks do not get them.
 * A new home would have no cache of transpiled files, and no process lives long enough to repay the slowest compiler.
 */
const QUICK_STARTS = process.env.NODE_ENV === "test" && {
  BUN_RUNTIME_TRANSPILER_CACHE_PATH: join(import.meta.dirname, "../node_modules/.cache/transpiled"),
  BUN_JSC_useFTLJIT: "0",
}

/** An environment that shares only PATH with ours, and in which OpenCode connects to loopback alone. */
export function isolatedEnv(home: string, binary: string): Record<string, string> {
  return {
    ...offlineVariables(home),
    ...QUICK_STARTS,
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_DATA_HOME: join(home, ".local/share"),
    XDG_CACHE_HOME: join(home, ".cache"),
    XDG_STATE_HOME: join(home, ".local/state"),
    // OpenCode downloads ripgrep when the PATH has none.
    PATH: [process.env.PATH, dirname(rgPath)].join(delimiter),
    LANG: "C.UTF-8",
    SHELL: "/bin/bash",
    PERKS_HOST_BIN: binary,
    npm_config_registry: NOWHERE,
    AWS_ENDPOINT_URL: NOWHERE,
    AWS_EC2_METADATA_DISABLED: "true",
  }
}

/** Provider `mock`, with models `m1` (the default) and `m2`. A million tokens cost $1 going in and $2 coming out. */
export function offlineConfig(modelUrl: string): Record<string, unknown> {
  const model = { limit: { context: 1_000_000, output: 32_000 }, cost: { input: 1, output: 2 }, temperature: true }
  return {
    $schema: "https://opencode.ai/config.json",
    model: "mock/m1",
    enabled_providers: ["mock"],
    autoupdate: false,
    lsp: false,
    formatter: false,
    snapshot: false,
    provider: {
      mock: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: `${modelUrl}/v1`, apiKey: "scripted" },
        models: { m1: model, m2: model },
      },
    },
  }
}
