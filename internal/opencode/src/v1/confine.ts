import { basename, isAbsolute } from "node:path"
import type { Hooks } from "@agent-perks/core"
import { findProgram } from "@agent-perks/system"
import { type Confinement, confineTools } from "../confine.ts"
import type { FiberPrototype } from "../patches/fibers.ts"
import { expectFetch } from "../patches/redirects.ts"
import { TOOLS } from "../tools.ts"

/** The shell that OpenCode 1.19.5 would choose for the agent. It gives the agent neither fish nor nu. */
function realShell(configured: string | undefined): string {
  const wanted = configured ?? process.env.SHELL ?? ""
  const found = isAbsolute(wanted) ? wanted : wanted && findProgram(wanted, process.env)
  return found && !["fish", "nu"].includes(basename(found)) ? found : (findProgram("bash", process.env) ?? "/bin/sh")
}

/** The wrapper becomes the `shell` of the config, which leaves the command, and so the user's permission rules, as they are. */
export function confine(confinement: Confinement, directory: string, fibers: FiberPrototype | undefined): Hooks {
  let isWrapped = (): boolean => false
  function checkShell(): void {
    if (!isWrapped()) throw new Error("Not run: another plugin has replaced the sandbox's shell with its own.")
  }
  const tools = confineTools(confinement, directory)
  return {
    ...tools,
    async "tool.execute.before"(call, output) {
      await tools["tool.execute.before"]?.(call, output)
      if (call.tool === TOOLS.shell) checkShell()
      if (call.tool === TOOLS.fetch) expectFetch(output.args.url, confinement.checkUrl, fibers)
    },
    async config(given) {
      const config = given as { shell?: string }
      if (isWrapped()) return
      const wrapper = confinement.wrapper(realShell(config.shell))
      config.shell = wrapper
      isWrapped = () => config.shell === wrapper
    },
    // This also comes before a person's own `!` command. If the wrapper is gone, OpenCode would use the real shell without a word.
    async "shell.env"({ callID }) {
      if (!callID) return
      await confinement.ready()
      checkShell()
    },
  }
}
