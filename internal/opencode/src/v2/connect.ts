import { messageOf } from "@agent-perks/system"
import { askPerson, type RaisePrompt } from "../ask-person.ts"
import { isBusyElsewhere, slashCommandHooks } from "../commands.ts"
import { isNotFound } from "../events.ts"
import type { OpenCode } from "../types.ts"
import { createApi } from "./api.ts"
import type { Bridge } from "./bridge.ts"
import { confine } from "./confine.ts"
import { wholeHistory } from "./history.ts"
import { watchInHooks } from "./http.ts"
import type { Logins } from "./logins.ts"
import type { Notices } from "./notices.ts"
import { openPicker } from "./picker.ts"
import { maskPushes } from "./push.ts"
import type { Reloader } from "./reload.ts"
import { runnerHooks } from "./runner.ts"
import { isOurCommand } from "./shared.ts"
import { hostTools } from "./tools.ts"
import { watchTools } from "./unknown-tools.ts"

export function connect(bridge: Bridge, notices: Notices, reloader: Reloader, logins: Logins): OpenCode {
  const { ctx, shared } = bridge
  const api = createApi(bridge)

  const raise: RaisePrompt = ({ id, sessionID, permission }) =>
    ctx.permission.assert({ sessionID, action: permission, resources: ["*"], metadata: { perksID: id } }).then(
      () => ({ status: "approved" }),
      (error) => ({ status: "refused", feedback: error?._tag === "Tool.Error" ? messageOf(error) : undefined }),
    )

  async function answer(sessionID: string, text: string, failed: boolean): Promise<never> {
    // The TUI shows a command's throw as an error, and keeps the command in the input box to be corrected.
    // That is also the only way to show text without writing to the session.
    const thrown = failed || (await isBusyElsewhere(sessionID))
    if (!thrown) await notices.show(sessionID, text)
    shared.answers.set(sessionID, { text, failed: thrown })
    throw new Error(text)
  }

  return {
    ...api,
    ...notices,
    line: 2,
    loadID: shared,
    // Plugins run in a server, and cannot tell which kind of client sent a message.
    frontend: "server",
    oneShot: false,
    async parentOf(id) {
      return (await api.session(id).catch((error) => (isNotFound(error) ? undefined : Promise.reject(error))))?.parentID
    },
    history: (id) => wholeHistory(bridge, id, (message) => notices.log("warn", message)),
    saveLogin: logins.save,
    openPicker: (sessionID) => openPicker(bridge, sessionID),
    async changeTools(added, removed) {
      bridge.changedTools = { added: await hostTools(bridge, added), removed }
      await ctx.tool.reload()
    },
    askPerson: (sessionID, text, signal) => askPerson({ api, raise }, { sessionID, text, signal }),
    commandHooks: (commands) =>
      slashCommandHooks(commands, {
        answer: ({ sessionID }, text, failed) => answer(sessionID, text, failed),
        switchAgent: async (message, { agent, model, variant }) =>
          void Object.assign(message, { agent, model: { ...model, variant } }),
        notifyUser: notices.notifyUser,
        skills: api.skills,
        isTaken: async (name) =>
          (await ctx.command.list()).data.some((found) => found.name === name && !isOurCommand(shared, found)),
        whyNotRun: () => "it arrived as plain text. Send it again in the TUI, or use `perks run`.",
      }),
    runnerHooks: (handlers) => runnerHooks(bridge, api, handlers),
    confine: (confinement) => confine(bridge, confinement),
    onModelRequest: (watcher) => watchInHooks(bridge, watcher),
    watchTools: () => watchTools(bridge),
    maskPushes: (mask) => maskPushes(ctx, mask),
    reloadWhen: reloader.reloadWhen,
    withReload(_, hooks, isBusy) {
      reloader.allow(isBusy)
      return hooks
    },
  }
}
