import type { Hooks } from "@agent-perks/core"
import { messageOf } from "@agent-perks/system"
import { type Confinement, confineTools } from "../confine.ts"
import { findFibers } from "../patches/fibers.ts"
import { expectFetch } from "../patches/redirects.ts"
import { fileTarget, TOOLS } from "../tools.ts"
import type { Bridge } from "./bridge.ts"

export function confine(bridge: Bridge, confinement: Confinement): Hooks {
  const hooks = confineTools(confinement, bridge.directory)
  bridge.confinement = bridge.shared.confinement = confinement
  return {
    ...hooks,
    async dispose() {
      if (bridge.confinement === confinement) bridge.confinement = undefined
      if (bridge.shared.confinement === confinement) bridge.shared.confinement = undefined
      await hooks.dispose?.()
    },
  }
}

/** Call this before the hook that calls `shell.env` is registered. */
export async function bridgeConfinement(bridge: Bridge): Promise<void> {
  const { ctx, shared, directory } = bridge
  await ctx.shell.hook("create.before", async (event) => {
    // In the middle of a reload, the old sandbox has gone and the new one has not yet come.
    await shared.reloading
    const { confinement } = bridge
    if (!confinement) return
    await confinement.ready()
    event.shell = confinement.wrapper(event.shell)
    // A command gets the environment of the client that asked for it, which may hold keys that ours does not.
    const fromPlugins = shared.shellVariables.get(event.env)
    for (const [name, value] of Object.entries(event.env))
      if (confinement.isSecret(name, value) && !fromPlugins?.includes(name)) delete event.env[name]
  })
  // No tool hook sees the `fetch` of `execute`, nor the files that the image tool opens, but each asks for a permission.
  await ctx.permission.hook("evaluate", (event) => {
    const { confinement } = bridge
    if (!confinement) return
    try {
      for (const resource of event.resources) {
        if (event.action === TOOLS.fetch) expectFetch(resource, confinement.checkUrl, findFibers())
        if (event.action === TOOLS.read)
          for (const path of fileTarget(resource, directory).real) confinement.checkRead(path)
        if (event.action === TOOLS.edit)
          for (const path of fileTarget(resource, directory).real) confinement.checkWrite(path)
      }
    } catch (error) {
      Object.assign(event, { effect: "deny", message: messageOf(error) })
    }
  })
}
