// The runner makes all its calls to a private OpenCode 2 through its plugin, so that each is written once.

import type { Listing } from "@agent-perks/config"
import type { Hooks } from "@agent-perks/core"
import { preventResuming } from "../patches/no-resume.ts"
import { answerRunner } from "../private-host/plugin-end.ts"
import type { Api, RpcHandlers } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { loadFailures } from "./loading.ts"
import { runSessions } from "./shared.ts"

export function runnerHooks(bridge: Bridge, api: Api, handlers: RpcHandlers): Hooks {
  const refuseResumable = preventResuming(bridge)
  const calls = {
    ...api,
    ...handlers,
    async takeOver(sessionID: string) {
      await refuseResumable(sessionID)
      runSessions.add(sessionID)
    },
    loadFailures: (listings: Listing[]) => loadFailures(bridge, listings),
    dispose: () => Promise.all([...bridge.shared.adapters].map(({ stop }) => stop())),
  }
  // By now OpenCode has tried to mark the session as one to resume, so this proves that it could not.
  void bridge.ctx.session.hook("model.request", ({ sessionID }) => refuseResumable(sessionID))
  // Nobody can answer a question, and a plugin cannot dismiss one.
  void bridge.ctx.session.hook("context", ({ tools }) => void delete tools?.question)
  void bridge.ctx.tool.hook("execute.before", ({ tool }) => {
    if (tool === "question") throw new Error("This run is unattended, so nobody can answer a question.")
  })
  return answerRunner(calls)
}
