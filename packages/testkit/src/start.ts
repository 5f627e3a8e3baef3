import { mkdtempSync } from "node:fs"
import { createProject, createSandbox, type Files, type Sandbox, type SandboxOptions } from "./sandbox.ts"
import type { OpenCode } from "./server.ts"
import { serveVersion1 } from "./server-1.ts"
import { serveVersion2 } from "./server-2.ts"

/** Starts `opencode serve` in an existing sandbox. */
export const serve = (sandbox: Sandbox): Promise<OpenCode> =>
  (sandbox.line === 2 ? serveVersion2 : serveVersion1)(sandbox)

/**
 * A new project in a running OpenCode, which costs a fraction of a start. It has the server's home, config and model, and
 * the model forgets its script and requests. Disposing of the project stops its plugins, and leaves the server running.
 */
export function openProject(running: OpenCode, files: Files = {}): Promise<OpenCode> {
  const project = createProject(running, mkdtempSync(`${running.directory} `))
  project.write(files)
  running.model.script()
  running.model.requests.length = 0
  running.model.otherwise = "ok"
  return (running.line === 2 ? serveVersion2 : serveVersion1)(project, running)
}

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
