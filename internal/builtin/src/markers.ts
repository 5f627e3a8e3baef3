/** Matches the text before a marker that the model only quotes, promises or denies. */
const MENTION =
  /^\s*>|["'“]$|(\b(not|no|never|say|write|with|use|mark|emit|output|print|reply|add|marker|token|the|a|as|or|until|before|yet)|n['’]t)[\s:*`]*$/i

/** Matches the text before a marker that is not part of a sentence. */
const STANDALONE = /(^|[.!。！]|\b(status|verdict|result)[*_]*:)[^\p{L}\p{N}]*$/iu

/** A model copies these from other plugins' prompts, and those plugins remove them later. A tag that holds prose is kept. */
const TRAILING_TAGS = [
  /<([\w-]*reminder)>(?:(?!<\/\1>).)*<\/\1>$/s,
  // An id such as `<id>m0007</id>`. Models also close it with another name, or not at all.
  /<[\w:-]+(?: [^<>\n]*)?>\s*(?:[\w.:#-]+\s*<\/[\w:-]+>|[a-z]?\d+)?$/,
  /(?<=>\s*)<\/[\w:-]+>$|<[\w:-]+\/>$|§\d+§$|\p{Cf}$/u,
  /<!--(?:(?!-->).)*-->$/s,
]

/** The line of a reply on which a marker is looked for. */
export function lastLine(text: string): string {
  let rest = text.trimEnd().slice(-2000)
  for (;;) {
    const tag = TRAILING_TAGS.find((pattern) => pattern.test(rest))
    if (!tag) return rest.split("\n").at(-1) ?? ""
    rest = rest.replace(tag, "").trimEnd()
  }
}

/**
 * Finds a marker that ends a reply, and returns the pattern's groups. Markdown emphasis and a full stop around it do not
 * matter; a marker that is only mentioned in passing does not count. Pass the model's own text. With `standalone`, one inside a
 * sentence never counts, which suits a claim of success: no list of words covers "we are still far from [done]".
 *
 * @example
 * endMarker(ownText, /ROUTINE_OK/)
 */
export function endMarker(text: string, marker: RegExp, { standalone = false } = {}): string[] | undefined {
  const line = lastLine(text)
  const found = new RegExp(`(?<![\\w])(?:${marker.source})[\\s*_\`.!]*$`, "i").exec(line.replace(/(^|\s)_+/g, "$1"))
  const before = found?.input.slice(0, found.index) ?? ""
  return MENTION.test(before) || (standalone && !STANDALONE.test(before)) ? undefined : found?.slice(1)
}
