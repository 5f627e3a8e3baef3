import type { JsonObject } from "@agent-perks/system"
import type { Detector } from "../detect/detector.ts"
import type { Entry } from "../mapping/secret-table.ts"
import { rewriteData } from "../outbound/data.ts"
import { urlsIn } from "./destinations.ts"
import type { Use } from "./restore.ts"

const FOR_JOBS =
  "Name the file or the variable that holds it instead; the job's env argument saves a variable for its runs."

/** Tools that store text which other sessions are given, and what to do in place of putting a secret there. */
export const STORING: ReadonlyMap<string, string> = new Map([
  ["schedule_job", FOR_JOBS],
  ["create_routine", FOR_JOBS],
  ["update_job", FOR_JOBS],
  ["plugin_manage", "Leave it out, or write {env:NAME} and ask the user to set that variable."],
])

/** Whether a new session would detect this value without any surrounding text. */
export function isFoundAlone({ value }: Entry, detector: Detector): boolean {
  const spans = detector.scan(value)
  detector.lexicon.find(value, spans)
  return spans.some(({ start, end }) => end - start === value.length)
}

/** The first value that must not be stored. A keyword may be stored, because every session hides it. */
export function firstUnstorable(uses: readonly Use[], detector: Detector): Entry | undefined {
  return uses
    .map(({ entry }) => entry)
    .find(
      (entry) => entry.label.kind === "credential" || (entry.label.kind === "custom" && !isFoundAlone(entry, detector)),
    )
}

/** The URLs in `args` that contain the value. Once in a job's prompt, they would count as written by the user. */
export function urlsContaining(args: JsonObject, { value }: Entry): string[] {
  const urls: string[] = []
  rewriteData(args, (text) => {
    for (const url of urlsIn(text)) if (url.includes(value)) urls.push(url)
    return text
  })
  return urls
}
