import { createSandbox, type Sandbox, type SandboxOptions } from "./sandbox.ts"
import type { OpenCode } from "./server.ts"
import { serveVersion1 } from "./server-1.ts"
import { serveVersion2 } from "./server-2.ts"

/** Starts `opencode serve` in an existing sandbox. */
export const serve = (sandbox: Sandbox): Promise<OpenCode> =>
  (sandbox.line === 2 ? serveVersion2 : serveVersion1)(sandbox)

/**
 * The real OpenCode in a throwaway home, talking to a scripted model.
 *
 * @example
 * await using opencode = await startOpenCode({ plugins: [new URL("./plugin.ts", import.meta.url)] })
 * const turn = await opencode.prompt("List the files", [{ tool: "bash", args: { command: "ls" } }, "Done"])
 */
export async function startOpenCode(options?: SandboxOptions): Promise<OpenCode> {
  const sandbox = await createSandbox(options)
  return serve(sandbox).catch(async (error) => {
    await sandbox.dispose()
    throw error
  })
}
