import { resolve } from "node:path"
import { unattendedEnv } from "@agent-perks/builtin"
import { withDeadline } from "@agent-perks/system"
import { startPrivateHost } from "./private-host.ts"
import type { RunOptions } from "./types.ts"
import { Watch } from "./watch.ts"

const PATIENCE_MS = 60_000

/**
 * Has a directory's VibeGuard mask text that no agent wrote, in a private OpenCode with no session and no model call.
 * Rejects unless the text was masked.
 */
export async function maskInHost(
  text: string,
  { directory, starter, env }: Pick<RunOptions, "directory" | "starter" | "env">,
): Promise<string> {
  const host = await startPrivateHost(resolve(directory), { ...process.env, ...env, ...unattendedEnv(starter) }, [])
  async function ask(): Promise<string> {
    const watch = new Watch(host, () => {})
    await host.ready
    await host.listen((event) => watch.hear(event))
    // This loads the project's plugins.
    await host.call("GET", "/config")
    const { texts, masked } = await watch.ask("mask", { sessionID: "", texts: [text] })
    if (!masked) throw new Error("VibeGuard is not running.")
    return texts[0] as string
  }
  try {
    return await withDeadline(Promise.race([ask(), host.gone]), PATIENCE_MS, "OpenCode did not answer.")
  } finally {
    await host.stop()
  }
}
