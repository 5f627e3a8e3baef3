const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }
type Unit = keyof typeof UNIT_MS

/**
 * Milliseconds in a span such as `90s`, `1.5h` or `1h 30m`, or `undefined` if the text is not a duration. A number alone counts only
 * where `bareUnit` says what it means.
 */
export function parseDuration(text: string, bareUnit?: Unit): number | undefined {
  const span = text.trim().toLowerCase()
  if (bareUnit && /^\d+(\.\d+)?$/.test(span)) return Number(span) * UNIT_MS[bareUnit]
  const parts = [...span.matchAll(/(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?/gy)]
  if (!span || parts.map(([whole]) => whole).join("") !== span) return undefined
  return parts.reduce((ms, [, amount, unit]) => ms + Number(amount) * UNIT_MS[unit as Unit], 0)
}
