import { escapeRegex } from "@agent-perks/system"
import type { Range } from "../detect/span.ts"

export interface Mention extends Range {
  hash: string
  /** Enough of the form is there that this cannot be an ordinary identifier. */
  unmistakable: boolean
}

export interface Placeholders {
  format(category: string, hash: string): string
  /** Placeholders as we write them. */
  exact(text: string): Mention[]
  /** Also as models garble them: in another case or category, with underscores escaped or lost, or a hash cut short or mistyped. */
  garbled(text: string): Mention[]
}

export function createPlaceholders(prefix: string): Placeholders {
  const bar = String.raw`(?:\\{0,2}_)`
  const core = prefix.replace(/^_+(?=[^_])/, "")
  const opening = `${bar}{0,${prefix.length - core.length}}${escapeRegex(core).replaceAll("_", bar)}`
  const exact = new RegExp(`${escapeRegex(prefix)}(?:[A-Z0-9]{1,48}_){1,8}?([0-9a-f]{12})__`, "g")
  const garbled = new RegExp(
    `${opening}(?:[a-z0-9]{1,48}(?:${bar}|-)){0,8}?(?:([0-9a-f]{12})(?![0-9a-z])${bar}{0,2}|([0-9a-f]{6,16}|(?=[a-z]{0,9}\\d)[0-9a-z]{11,13})${bar}{2}|([0-9a-f]{8,16})(?![0-9a-z_]))`,
    "gi",
  )

  /** Names such as `svg_facade__item` and `avg_202401__gte` have most of the form too. */
  function isUnmistakable(whole: string, previous = ""): boolean {
    if (core !== prefix && whole.replaceAll("\\", "").toLowerCase().startsWith(prefix.toLowerCase())) return true
    return /_\\*_$/.test(whole) && whole.replaceAll("\\", "").includes(core) && !/[a-z0-9]/i.test(previous)
  }

  function mentions(text: string, pattern: RegExp): Mention[] {
    return [...text.matchAll(pattern)].map(({ 0: whole, 1: hash, 2: damaged, 3: cut = "", index }) => ({
      start: index,
      end: index + whole.length,
      hash: (hash ?? damaged ?? cut).toLowerCase(),
      unmistakable: pattern === exact || isUnmistakable(whole, text[index - 1]),
    }))
  }

  return {
    format: (category, hash) => `${prefix}${category}_${hash}__`,
    exact: (text) => (text.includes(core) ? mentions(text, exact) : []),
    garbled: (text) => mentions(text, garbled),
  }
}
