import { isDeepStrictEqual } from "node:util"
import { selectionOf } from "../agents.ts"
import { currentSelection, select } from "./api.ts"
import type { Bridge } from "./bridge.ts"
import { packedIn, packParts, unpackParts, userInfo } from "./parts.ts"
import { mayHoldShellOutput } from "./templates.ts"

/** Calls `chat.message` for each prompt. `before` runs first, and may replace the plugins. */
export async function bridgePrompts(bridge: Bridge, before: (sessionID: string) => Promise<void>): Promise<void> {
  await bridge.ctx.session.hook("prompt", async (event) => {
    const { sessionID, messageID } = event
    bridge.translator.own.add(sessionID)
    await before(sessionID)
    if (!packedIn(event.metadata) && mayHoldShellOutput(event.prompt.text, bridge.directory))
      event.metadata = { ...event.metadata, ...packParts([{ type: "text", metadata: { perksTyped: "" } }]).metadata }
    if (!bridge.has("chat.message")) return

    const ids = { sessionID, messageID }
    const selection = await currentSelection(bridge, sessionID)
    const given = { message: userInfo(ids, selection), parts: unpackParts(ids, event.prompt.text, event.metadata) }
    const untouched = packParts(given.parts)
    const { message, parts } = await bridge.trigger("chat.message", { ...ids, ...selection }, given)

    const packed = packParts(parts)
    event.prompt.text = packed.text
    if (!isDeepStrictEqual(packed.metadata, untouched.metadata))
      event.metadata = { ...event.metadata, ...packed.metadata }
    if (!isDeepStrictEqual(selectionOf(message), selection)) await select(bridge, sessionID, selectionOf(message))
  })
}
