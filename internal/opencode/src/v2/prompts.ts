import { isDeepStrictEqual } from "node:util"
import type { Event } from "@agent-perks/core"
import type { FilePart, Part } from "@opencode-ai/sdk"
import { selectionOf } from "../agents.ts"
import { currentSelection, select } from "./api.ts"
import type { Bridge } from "./bridge.ts"
import type { HostFile, HostPrompt } from "./host.ts"
import {
  isMedia,
  type MessageIDs,
  mediaID,
  type PackedParts,
  packedIn,
  packFiles,
  packParts,
  unpackParts,
  userInfo,
} from "./parts.ts"
import { originOf } from "./templates.ts"

/** A directory's first session is created before its plugins are, so they hear of it at its first prompt. */
async function announce({ ctx, translator, events, directory }: Bridge, sessionID: string): Promise<void> {
  if (translator.known.has(sessionID)) return
  const [session, messages] = await Promise.all([ctx.session.get({ sessionID }), ctx.session.context({ sessionID })])
  if (translator.known.has(sessionID)) return
  const info = { title: "", ...session, directory }
  translator.known.set(sessionID, info)
  if (!messages.some(({ type }) => type === "assistant" || type === "compaction"))
    events.emit("event", { type: "session.created", properties: { info } } as Event)
}

/** Calls `command.execute.before` for the expansion of a user's command, and keeps a shell's output from counting as typed. */
async function handleExpansion(bridge: Bridge, event: HostPrompt): Promise<void> {
  const { sessionID, messageID, prompt } = event
  const { shared, directory } = bridge
  if (shared.lastOrigin?.messageID !== messageID || shared.lastOrigin.text !== prompt.text)
    shared.lastOrigin = { messageID, text: prompt.text, origin: originOf(prompt.text, directory) }
  const { command, mayHoldShellOutput, typed } = shared.lastOrigin.origin
  const isHooked = command && bridge.has("command.execute.before")
  if (!isHooked && !mayHoldShellOutput) return
  const output = { parts: unpackParts({ sessionID, messageID }, prompt.text, undefined) }
  if (isHooked)
    await bridge.trigger(
      "command.execute.before",
      { command: command.name, sessionID, arguments: command.args },
      output,
    )
  for (const part of output.parts)
    if (mayHoldShellOutput && part.type === "text") part.metadata = { ...part.metadata, perksTyped: typed }
  const { text, metadata } = packParts(output.parts)
  prompt.text = text
  event.metadata = { ...event.metadata, ...metadata }
}

function fileParts(ids: MessageIDs, files: HostFile[], packed: PackedParts | undefined): FilePart[] {
  let media = 0
  return files.map(({ uri: url, name: filename }, index) => {
    const mime = /^data:([^;,]+)/.exec(url)?.[1] ?? Bun.file(filename ?? url).type.replace(/;.*/, "")
    const id = isMedia(mime) ? mediaID(ids, media++, packed) : `${ids.messageID}-file-${index}`
    return { ...ids, id, type: "file", url, mime, filename }
  })
}

async function handleMessage(bridge: Bridge, event: HostPrompt): Promise<void> {
  const { sessionID, messageID, prompt } = event
  const ids = { sessionID, messageID }
  const selection = await currentSelection(bridge, sessionID)
  const texts = unpackParts(ids, prompt.text, event.metadata)
  const { files = [] } = prompt
  const given = {
    message: userInfo(ids, selection),
    parts: [...texts, ...fileParts(ids, files, packedIn(event.metadata))],
  }
  const untouched = packParts(given.parts)
  const posted: Part[] = []
  bridge.arriving.set(sessionID, posted)
  const { message, parts } = await bridge
    .trigger("chat.message", { ...ids, ...selection }, given)
    .finally(() => bridge.arriving.delete(sessionID))

  // The first text is the one that the user sees, so a part that a hook has put before the user's own must follow it.
  const isOwn = (part: Part): number => Number(part.id === texts[0]?.id)
  const packed = packParts([...parts.toSorted((a, b) => isOwn(b) - isOwn(a)), ...posted])
  prompt.text = packed.text
  if (message.system) bridge.systems.set(sessionID, message.system)
  if (!isDeepStrictEqual(packed.metadata, untouched.metadata))
    event.metadata = { ...event.metadata, ...packed.metadata }
  const kept = packFiles(parts).map((file) => ({ ...files.find(({ uri }) => uri === file.uri), ...file }))
  if (!isDeepStrictEqual(kept, files)) prompt.files = kept
  if (!isDeepStrictEqual(selectionOf(message), selection)) await select(bridge, sessionID, selectionOf(message))
}

/** A title's message quotes the first prompt, and takes its id. To a plugin that keeps count of messages it is then not new. */
export async function nameTitleMessages(bridge: Bridge): Promise<void> {
  const { session } = bridge.ctx
  await session.hook("title", async ({ sessionID, messages: [message] }) => {
    if (!message || !bridge.has("experimental.chat.messages.transform")) return
    message.id ??= (await session.context({ sessionID })).find(({ type }) => type === "user")?.id
  })
}

/** Calls `chat.message` for each prompt. `before` runs first, and may replace the plugins. */
export async function bridgePrompts(bridge: Bridge, before: (sessionID: string) => Promise<void>): Promise<void> {
  await bridge.ctx.session.hook("prompt", async (event) => {
    bridge.translator.own.add(event.sessionID)
    await before(event.sessionID)
    await announce(bridge, event.sessionID)
    if (!packedIn(event.metadata)) await handleExpansion(bridge, event)
    if (bridge.has("chat.message")) await handleMessage(bridge, event)
  })
}
