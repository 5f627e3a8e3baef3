import type { Redactor } from "@agent-perks/builtin"
import { createDetector, type Detector } from "./detect/detector.ts"
import { inWords, replaceSpans, type Span } from "./detect/span.ts"
import { narrowed } from "./detect/text.ts"
import type { Guard } from "./guard.ts"
import { readPlaceholders, restore } from "./inbound/restore.ts"
import { Mapping } from "./mapping/mapping.ts"

/** Masks credentials for good, in text bound for a person's inbox or a forge. Personal data stays readable. */
export function createRedactor({ sessions, settings, placeholders, place }: Guard): Redactor {
  let detector: Detector | undefined
  return {
    async mask(written, sessionID) {
      const given = narrowed(written)
      // Whatever the model may see, no credential is posted or mailed.
      detector ??= createDetector({ ...settings.patterns, credentials: true, builtin: [] }, place)
      detector.refresh()
      const families = [sessions.shared, ...(sessionID ? [await sessions.open(sessionID)] : await sessions.live())]
      const ledgers = families.map(({ mapping }) => mapping.ledger)
      const personal = readPlaceholders(given, placeholders, (hash) =>
        ledgers.map((ledger) => ledger.get(hash)).find((entry) => entry?.label.kind === "personal"),
      )
      const text = restore(given, personal)

      const known: Span[] = []
      for (const ledger of ledgers) ledger.findKnown(text, known)
      const scratch = new Mapping(detector, { key: new Uint8Array(32), placeholders, limits: settings.session })
      const isSecret = ({ label }: Span): boolean => label.kind !== "personal"
      const spans = scratch.find(text, known.filter(isSecret)).filter(isSecret)
      const masked = replaceSpans(text, spans, (_, { label }) => inWords(label))
      return replaceSpans(masked, placeholders.exact(masked), () => "[redacted]")
    },
  }
}
