// A line of status for a session, drawn by our TUI plugin. It travels through a file, so that keeping it up to date once a
// second changes nothing in the session and wakes no other plugin.

import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Env, folders, listFolder, makePrivateFolder, plain } from "@agent-perks/system"

interface Status {
  text: string
  /** It is not shown after this time, so the line of a process that was killed goes away. */
  until: number
}

/** The parts of a text element of OpenTUI that are set here. */
interface TextElement {
  content: string
  fg: unknown
  visible: boolean
  marginLeft: number
  flexShrink: number
  readonly isDestroyed: boolean
}

export type DrawStatus = (sessionID: () => string | undefined, colour: () => unknown) => TextElement

const REDRAW_MS = 500
/**
 * Both lines of OpenCode give TUI plugins their own copy of `@opentui/solid` under this name. They also rewrite a plain import
 * to it, but only in the files that they find by following imports, which depends on how Perks was installed.
 */
const RENDERER = `opentui:runtime-module:${encodeURIComponent("@opentui/solid")}`

const folderOf = (env: Env): string => join(folders(env).state, "status")
const fileOf = (env: Env, sessionID: string): string => join(folderOf(env), encodeURIComponent(sessionID))

function readStatus(file: string): Status | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8"))
  } catch {
    // The session has no status, or it is being written this instant.
    return undefined
  }
}

export function showStatus(env: Env, sessionID: string, text: string, forMs: number): void {
  makePrivateFolder(folderOf(env))
  writeFileSync(fileOf(env, sessionID), JSON.stringify({ text, until: Date.now() + forMs }))
}

export function pruneStatuses(env: Env): void {
  for (const file of listFolder(folderOf(env)).map((name) => join(folderOf(env), name)))
    if ((readStatus(file)?.until ?? Number.POSITIVE_INFINITY) < Date.now()) rmSync(file, { force: true })
}

export async function statusDrawer(): Promise<DrawStatus> {
  const { createElement }: { createElement(kind: "text"): TextElement } = await import(RENDERER)
  return function drawStatus(sessionID, colour) {
    const line = Object.assign(createElement("text"), { visible: false, marginLeft: 2, flexShrink: 0 })
    let drawn = ""
    const timer = setInterval(() => {
      if (line.isDestroyed) return clearInterval(timer)
      const status = readStatus(fileOf(process.env, sessionID() ?? ""))
      const text = status && status.until > Date.now() ? plain(status.text) : ""
      if (text !== drawn) Object.assign(line, { content: text, fg: colour(), visible: text !== "" })
      drawn = text
    }, REDRAW_MS).unref()
    return line
  }
}
