import { dig } from "@agent-perks/system"
import { TOOLS } from "../tools.ts"
import type { Bridge } from "./bridge.ts"
import { ourName } from "./names.ts"

/** Keeps a session from counting as idle while it waits for background work, which will wake it again. */
export async function waitForBackground({
  ctx,
  translator,
  isPrivate,
}: Pick<Bridge, "ctx" | "translator" | "isPrivate">): Promise<void> {
  // OpenCode 2.2.5 ends a command at its timeout, and 2.5 may move it to the background. A run would wait for a hung one to the end.
  const foreground = new Set<unknown>()
  if (isPrivate)
    await ctx.tool.hook("execute.after", ({ tool, input }) => {
      if (ourName(tool) === TOOLS.shell)
        foreground[dig(input, ["background"]) ? "delete" : "add"](dig(input, ["command"]))
    })
  await ctx.session.hook("experimental.idle", ({ sessionID, background }) => {
    const own = background.filter((job) => job.sessionID === sessionID)
    // A person may leave a development server running for hours, so only a run waits for a shell.
    if (own.some(({ kind, command }) => kind !== "shell" || (isPrivate && !foreground.has(command))))
      translator.waiting.add(sessionID)
  })
}
