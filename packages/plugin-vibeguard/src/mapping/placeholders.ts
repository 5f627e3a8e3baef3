import { escapeRegex } from "@agent-perks/system"
import type { Range } from "../detect/span.ts"

export interface PlaceholderMatch extends Range {
  hash: string
  /** Whether the match is so close to the placeholder format that it cannot be an ordinary identifier. */
  unmistakable: boolean
}

export interface Placeholders {
  format(category: string, hash: string): string
  /** Finds placeholders that are exactly as `format` wrote them. */
  exact(text: string): PlaceholderMatch[]
  /** Also finds those that a model altered: another case or category, escaped or lost underscores, or a damaged hash. */
  garbled(text: string): PlaceholderMatch[]
}

export function createPlaceholders(prefix: string): Placeholders {
  const underscore = String.raw`(?:\\{0,2}_)`
  const core = prefix.replace(/^_+(?=[^_])/, "")
  const opening = `${underscore}{0,${prefix.length - core.length}}${escapeRegex(core).replaceAll("_", underscore)}`
  const exact = new RegExp(`${escapeRegex(prefix)}(?:[A-Z0-9]{1,48}_){1,8}?([0-9a-f]{12})__`, "g")
  const garbled = new RegExp(
    `${opening}(?:[a-z0-9]{1,48}(?:${underscore}|-)){0,8}?(?:([0-9a-f]{12})(?![0-9a-z])${underscore}{0,2}|([0-9a-f]{6,16}|(?=[a-z]{0,9}\\d)[0-9a-z]{11,13})${underscore}{2}|([0-9a-f]{8,16})(?![0-9a-z_]))`,
    "gi",
  )

  /** Ordinary names such as `svg_facade__item` and `avg_202401__gte` also match `garbled`, and must not fail a call. */
  function isUnmistakable(whole: string, previous = ""): boolean {
    if (core !== prefix && whole.replaceAll("\\", "").toLowerCase().startsWith(prefix.toLowerCase())) return true
    return /_\\*_$/.test(whole) && whole.replaceAll("\\", "").includes(core) && !/[a-z0-9]/i.test(previous)
  }

  function matches(text: string, pattern: RegExp): PlaceholderMatch[] {
    return [...text.matchAll(pattern)].map(({ 0: whole, 1: hash, 2: damaged, 3: cut = "", index }) => ({
      start: index,
      end: index + whole.length,
      hash: (hash ?? damaged ?? cut).toLowerCase(),
      unmistakable: pattern === exact || isUnmistakable(whole, text[index - 1]),
    }))
  }

  return {
    format: (category, hash) => `${prefix}${category}_${hash}__`,
    exact: (text) => (text.includes(core) ? matches(text, exact) : []),
    garbled: (text) => matches(text, garbled),
  }
}
