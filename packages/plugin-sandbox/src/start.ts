// Starts a sandbox with as much as the system can do. Overlays need Linux 5.11, and layers also a file system that can hold them, which
// shows only by trying.

import { messageOf } from "@agent-perks/system"
import { type Instance, type Listener, startInstance } from "./instance.ts"
import { mountsOverlays } from "./overlays.ts"
import { identityOf } from "./own-folders.ts"
import { type PlanOptions, preparePlan } from "./plan.ts"
import type { Policy } from "./policy.ts"
import { type SocketGuard, sharedSockets, socketGuard } from "./sockets.ts"

export interface Started extends Instance {
  guard: SocketGuard
  /** Whether one of the host's sockets has appeared in a shared folder since it started. */
  showsSocket(): boolean
}

export async function startBest(
  policy: Policy,
  options: Pick<PlanOptions, "spool" | "own" | "frozen" | "gitSettings" | "env">,
  attended: boolean,
  listener: Listener,
): Promise<Started> {
  const { spool, env } = options
  const known = { ...options, mountsOverlays: policy.platform === "linux" && (await mountsOverlays(env)) }

  async function start(canLayer: boolean, overlays: boolean): Promise<Started> {
    const guard = await socketGuard(policy, overlays, env)
    const listSockets = (): string[] => (guard === "view" ? sharedSockets(policy, overlays) : [])
    const sockets = listSockets()
    const before = identityOf(sockets)
    const plan = preparePlan(policy, { ...known, sockets, canLayer, overlays, guard })
    try {
      return {
        ...(await startInstance(plan, spool, env, listener)),
        guard,
        showsSocket: () => listSockets().some((path) => !sockets.includes(path)) || identityOf(sockets) !== before,
      }
    } catch (error) {
      if (!(canLayer || overlays) || !/overlay/.test(messageOf(error))) throw error
      return start(false, canLayer && overlays)
    }
  }
  // An overlay goes on showing a file that has been replaced under it, and a person expects to see what they have just installed.
  return start(true, !attended)
}
