import { expect, test } from "bun:test"
import { join } from "node:path"
import { createSandbox, OPENCODE_BIN, openTui } from "@agent-perks/testkit"
import { standIn } from "../src/stand-in.fixture.ts"

test("`opencode auth login` asks for key, workspace and region, says why a key is refused, and stores a good one", async () => {
  const server = await standIn(({ headers }) => [headers["x-api-key"] === "from-the-environment" ? 200 : 403])
  await using sandbox = await createSandbox({
    plugins: [[join(import.meta.dirname, "../src/index.ts"), { toothfairyai: { apiUrl: server.url } }]],
    config: { enabled_providers: undefined },
    env: { TF_API_KEY: "from-the-environment" },
  })
  sandbox.onDispose(server.close)
  // openTui waits for the words that OpenCode's own screen shows once it is ready.
  const twice = 'for n in 1 2; do clear; echo "try $n ctrl+p"; "$0" auth login --provider toothfairyai; read; done'
  const terminal = await openTui(sandbox, ["bash", "-c", twice, OPENCODE_BIN])

  async function logIn(attempt, key) {
    await terminal.shows(new RegExp(`try ${attempt}[^]*API key`))
    await terminal.submit(key)
    await terminal.shows("Workspace id")
    await terminal.submit("w1")
    await terminal.shows("Australia")
    terminal.press("Enter")
  }

  await logIn(1, "mistyped")
  expect(await terminal.shows("Done")).toContain("Check the key, workspace and region")
  terminal.press("Enter")
  await logIn(2, "")
  await terminal.shows("Login successful")
  expect(JSON.parse(sandbox.read("~/.local/share/opencode/auth.json")).toothfairyai).toEqual({
    type: "api",
    key: "from-the-environment",
    metadata: { workspaceId: "w1", region: "au" },
  })
})
