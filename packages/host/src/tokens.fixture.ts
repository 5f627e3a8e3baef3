import { join } from "node:path"
import { BUILTINS } from "@agent-perks/config"
import { createSandbox, type ModelRequest, type Sandbox } from "@agent-perks/testkit"

const [HUB, BIN] = [join(import.meta.dirname, "index.ts"), join(import.meta.dirname, "bin.ts")]

const ALL_ON = {
  // The sandbox adds nothing to a request, and cannot start on a machine that has only npm packages.
  perks: Object.fromEntries(BUILTINS.map(({ perk, role }) => [perk, role !== "sandbox"])),
  email: { smtp: "smtp://127.0.0.1:9", from: "bot@acme.test" },
}

/** Tokens are counted as characters / 4. */
const tokensIn = (value: unknown): number => JSON.stringify(value).length / 4

/** The tokens that `request` has beyond `bare`, by the perk that adds them. The rest are the hub's. */
function addedTo(bare: ModelRequest, request: ModelRequest): Record<string, number> {
  const added: Record<string, number> = {}
  for (const [name, tool] of Object.entries(request.tools)) {
    const owner = BUILTINS.find(({ tools = {} }) => name in tools)?.perk ?? "hub"
    // Each tool also adds a comma to the list.
    if (!bare.tools[name]) added[owner] = (added[owner] ?? 0) + tokensIn({ type: "function", function: tool }) + 1 / 4
  }
  return { ...added, system: tokensIn(request.system) - tokensIn(bare.system) }
}

export const total = (tokens: Record<string, number>): number =>
  Math.ceil(Object.values(tokens).reduce((sum, count) => sum + count, 0))

async function lastRequest(
  sandbox: Sandbox,
  run: Promise<{ exitCode: unknown; stderr: string }>,
): Promise<ModelRequest> {
  const { exitCode, stderr } = await run
  if (exitCode !== 0) throw new Error(stderr)
  return sandbox.model.requests.at(-1) as ModelRequest
}

/** What Perks adds to an idle request with every perk on, in a person's OpenCode and in an unattended run. */
export async function measureTokens(line?: 1 | 2) {
  await using sandbox = await createSandbox({ line, plugins: [HUB], files: { "tfcode.json": ALL_ON } })
  const attended = await lastRequest(sandbox, sandbox.opencode("run", "hello"))
  const unattended = await lastRequest(
    sandbox,
    sandbox.spawn([process.execPath, BIN, "run", "--in-place", "hello"]).exited,
  )
  await using without = await createSandbox({ line })
  const bare = await lastRequest(without, without.opencode("run", "hello"))
  return {
    requests: { attended, unattended },
    own: Math.ceil(tokensIn(bare.body)),
    attended: addedTo(bare, attended),
    unattended: addedTo(bare, unattended),
  }
}
