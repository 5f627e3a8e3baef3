import { createDetector } from "./detect/detector.ts"
import { readPlaceholders, restore } from "./inbound/restore.ts"
import { Mapping } from "./mapping/mapping.ts"
import { createPlaceholders } from "./mapping/placeholders.ts"
import { settingsSchema } from "./settings.ts"

/** One session's mapping, with no host and no disk. */
export function mappingFor(given: object = {}) {
  const settings = settingsSchema.parse(given)
  const placeholders = createPlaceholders(settings.placeholder_prefix)
  const mapping = new Mapping(createDetector(settings.patterns), {
    key: new Uint8Array(32),
    placeholders,
    limits: settings.session,
  })
  return {
    redact: (text: string) => mapping.redact(text),
    found: (text: string) => mapping.find(text).map(({ start, end }) => text.slice(start, end)),
    restore: (text: string) =>
      restore(
        text,
        readPlaceholders(text, placeholders, (hash) => mapping.ledger.get(hash)),
      ),
  }
}
