import { basename } from "node:path"
import { BUILTINS } from "@agent-perks/config/catalog"
import { describeWait } from "@agent-perks/ledger"
import { columns, oneLine, plain } from "@agent-perks/system"
import { type ActiveRun, dollars } from "./status.ts"

export const LABELS: Record<string, string> = {
  session: "session ",
  waiting: "waiting ",
  note: "» ",
  check: "checking ",
  tool: "  · ",
  text: "  ",
  denied: "  denied: ",
  retry: "  retrying: ",
}

const MARKERS = BUILTINS.flatMap(({ markers = [] }) => markers).map((pattern) => new RegExp(`${pattern}()`, "gi"))

/** Whether the match of a marker at `index` is one. In code, in a word or in the middle of a sentence, it is the agent's own text. */
function isMarker(text: string, index: number, match: string): boolean {
  const above = text.slice(0, index)
  const [before = "", after = ""] = [above.split("\n").at(-1), text.slice(index + match.length).split("\n", 1)[0]]
  const isBare = (part: string): boolean => !/[\p{L}\p{N}]/u.test(part)
  const isOdd = (part: string, pattern: RegExp): boolean => (part.match(pattern)?.length ?? 0) % 2 === 1
  if (isOdd(above, /^ *```/gm)) return false
  if (isBare(before) && isBare(after)) return true
  return !isOdd(before, /`/g) && !match.includes("`") && !/\w$/.test(before) && (isBare(before) || isBare(after))
}

/** A reply without what the agent wrote in it for Perks to read. The empty group that ends each pattern makes the first one safe. */
export function withoutMarkers(reply: string): string {
  let text = reply
  for (const marker of MARKERS)
    for (const { 0: match, 1: kept = "", index } of [...text.matchAll(marker)].reverse())
      if (isMarker(text, index, match)) text = text.slice(0, index) + kept + text.slice(index + match.length)
  return text.trim()
}

/** A user's or model's text as one harmless line. */
export const shown = (text: string, length: number): string => oneLine(plain(text.slice(0, 4 * length)), length)

/** A control character in a file could hide lines of a diff from whoever reviews it, so each is spelt out. */
export const spellOutControls = (line: string): string =>
  line.replace(/[^\P{Cc}\t]|\p{Bidi_Control}/gu, (mark) => `<U+${mark.charCodeAt(0).toString(16).padStart(4, "0")}>`)

export function renderProgress({ type, text }: { type: string; text: string }): string {
  return type === "warning" ? `perks: warning: ${plain(text)}` : `${LABELS[type] ?? ""}${shown(text, 160)}`
}

export function localTime(time: string | number): string {
  const date = new Date(time)
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ")
}

export function renderSpan(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000))
  if (seconds < 120) return `${seconds}s`
  return seconds < 7200 ? `${Math.round(seconds / 60)}m` : `${Number((seconds / 3600).toFixed(1))}h`
}

export function renderActive(runs: ActiveRun[]): string {
  const rows = runs.map(({ id, project, state, turn, cost, calls, limits, startedAt, name, tool, providerWait }) => [
    id,
    shown(basename(project), 24),
    state,
    `${turn}${limits?.maxTurns ? `/${limits.maxTurns}` : ""}`,
    `${dollars(cost)}${limits?.maxCost ? `/$${limits.maxCost}` : ""}`,
    `${calls}/${limits?.maxCalls ?? "-"}`,
    `${startedAt ? renderSpan(Date.now() - Date.parse(startedAt)) : "-"}/${limits ? renderSpan(limits.timeoutMs) : "-"}`,
    shown(name, 36),
    providerWait ? describeWait(providerWait) : shown(tool ?? "", 40),
  ])
  return columns([["ID", "PROJECT", "STATE", "TURN", "COST", "CALLS", "TIME", "TASK", "TOOL"], ...rows])
}
