import type { Redactor } from "@agent-perks/builtin"
import type { PluginOptions } from "@agent-perks/core"
import { entryUrl } from "@agent-perks/system"
import { createDetector, type Detector } from "./detect/detector.ts"
import { maskFor, replaceSpans, type Span } from "./detect/span.ts"
import { stripUtf16Nuls } from "./detect/text.ts"
import { decodeAll, findEncoded } from "./encoded/decode.ts"
import type { Guard } from "./guard.ts"
import { findPlaceholders, restore } from "./inbound/restore.ts"
import { Mapping } from "./mapping/mapping.ts"
import type { SecretTable } from "./mapping/secret-table.ts"

export function createRedactor(guard: Guard, options: PluginOptions | undefined): Redactor {
  const { sessions } = guard
  const mask = createMask(guard)
  async function tablesOf(sessionID: string | undefined): Promise<SecretTable[]> {
    const trees = [sessions.shared, ...(sessionID ? [await sessions.open(sessionID)] : await sessions.live())]
    return trees.map(({ mapping }) => mapping.secrets)
  }
  return {
    mask: async (text, sessionID) => mask(text, await tablesOf(sessionID)),
    handOver: async (sessionID) => ({
      module: entryUrl(import.meta.url, "./mask.ts").href,
      options,
      secrets: (await tablesOf(sessionID)).map((table) => table.contents()),
    }),
  }
}

/** Masks credentials irreversibly, in text that is mailed or posted. Personal data stays readable. */
export function createMask({
  settings,
  placeholders,
  project,
}: Pick<Guard, "settings" | "placeholders" | "project">): (text: string, tables: SecretTable[]) => string {
  let detector: Detector | undefined
  return function mask(written, tables) {
    const given = stripUtf16Nuls(written)
    // Credentials are always masked here, even if the settings let the model see them.
    detector ??= createDetector({ ...settings.patterns, credentials: true, builtin: [] }, project)
    detector.refresh()
    const personal = findPlaceholders(given, placeholders, (hash) =>
      tables.map((secrets) => secrets.get(hash)).find((entry) => entry?.label.kind === "personal"),
    )
    const text = restore(given, personal)

    const known: Span[] = []
    for (const secrets of tables) secrets.findKnown(text, known)
    const encoded = findEncoded(decodeAll(text), ({ bytes }) => {
      const found: Span[] = []
      for (const secrets of tables) secrets.findKnown(bytes, found)
      return found
    })
    const scratch = new Mapping(detector, { key: new Uint8Array(32), placeholders, limits: settings.session })
    const isSecret = ({ label }: Span): boolean => label.kind !== "personal"
    const spans = scratch.find(text, [...known, ...encoded].filter(isSecret)).filter(isSecret)
    const masked = replaceSpans(text, spans, (_, { label }) => maskFor(label))
    return replaceSpans(masked, placeholders.exact(masked), () => "[redacted]")
  }
}
