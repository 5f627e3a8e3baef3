/** `custom` is what the user's keywords and regexes find. Only `personal` values may be restored into text for outsiders. */
export type Kind = "credential" | "custom" | "personal"

export interface Label {
  category: string
  kind: Kind
  /** The rules find this value without any surrounding text, so it need not be remembered. */
  standalone?: boolean
  /** The value is also an ordinary word or name, so it is hidden only where it stands as a credential, or is encoded. */
  ordinary?: boolean
  /** For a value that no rule found, how it is known. */
  source?: string
}

/** The text that replaces a secret which is never to be restored. */
export function maskFor({ category }: Label): string {
  return `[redacted ${category.toLowerCase().replaceAll("_", " ")}]`
}

export interface Range {
  start: number
  end: number
}

export interface Span extends Range {
  label: Label
  /** The name of the rule that found it. */
  rule?: string
}

/** Sorts spans, and joins those that overlap under the label of the widest. Spans that only touch stay apart. */
export function mergeSpans(spans: Span[]): Span[] {
  if (spans.every((span, index) => index === 0 || (spans[index - 1] as Span).end <= span.start)) return spans
  const merged: Span[] = []
  const rank = ({ label }: Span): number => (label.kind === "personal" ? 2 : label.standalone ? 0 : 1)
  let widest = 0
  for (const span of spans.toSorted((a, b) => a.start - b.start || b.end - a.end || rank(a) - rank(b))) {
    const last = merged.at(-1)
    if (!last || span.start >= last.end) {
      merged.push(span)
      widest = span.end - span.start
      continue
    }
    const wider = span.end - span.start > widest ? span : last
    const { category, kind, source } = wider.label
    const secret = span.label.kind === "credential" || last.label.kind === "credential"
    const standalone = last.label.standalone && span.end <= last.end
    const label: Label = { category, kind: secret ? "credential" : kind, standalone, source }
    merged[merged.length - 1] = { start: last.start, end: Math.max(last.end, span.end), label, rule: wider.rule }
    widest = Math.max(widest, span.end - span.start)
  }
  return merged
}

/**
 * The parts of the merged `spans` that lie outside the sorted `skipped` ranges. A part is dropped if it is only
 * punctuation, or a piece of personal data.
 */
export function subtractRanges(text: string, spans: Span[], skipped: readonly Range[]): Span[] {
  if (skipped.length === 0) return spans
  const kept: Span[] = []
  let first = 0
  for (const span of spans) {
    while (first < skipped.length && (skipped[first] as Range).end <= span.start) first++
    let from = span.start
    const keepUpTo = (end: number): void => {
      if (span.label.kind === "personal" || !/[\p{L}\p{N}]/u.test(text.slice(from, end))) return
      kept.push({ ...span, start: from, end, label: { ...span.label, standalone: false } })
    }
    for (let index = first; index < skipped.length && (skipped[index] as Range).start < span.end; index++) {
      keepUpTo((skipped[index] as Range).start)
      from = (skipped[index] as Range).end
    }
    if (from === span.start) kept.push(span)
    else keepUpTo(span.end)
  }
  return kept
}

export function replaceSpans<Part extends Range>(
  text: string,
  spans: readonly Part[],
  by: (value: string, span: Part) => string,
): string {
  if (spans.length === 0) return text
  const pieces: string[] = []
  let from = 0
  for (const span of spans) {
    pieces.push(text.slice(from, span.start), by(text.slice(span.start, span.end), span))
    from = span.end
  }
  pieces.push(text.slice(from))
  return pieces.join("")
}
