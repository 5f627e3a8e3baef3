import type { JsonObject } from "@agent-perks/system"
import type { Detector } from "../detect/detector.ts"
import type { Entry } from "../mapping/secret-table.ts"
import { rewriteData } from "../outbound/data.ts"
import { urlsIn } from "./destinations.ts"
import type { Use } from "./restore.ts"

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
