// Marks the words in which a line differs from the one that it replaces.

import { diffWordsWithSpace } from "diff"
import { MAX_LINE_CHARACTERS } from "./highlight.ts"

/** Past this many edits, or with less than this share in common, the whole line is new, and marks would be noise. */
const MAX_EDITS = 30
const LEAST_SHARED = 0.3

/** For each of the two lines, whether each character has changed. */
export function changedCharacters(before: string, after: string): [boolean[], boolean[]] | undefined {
  const longest = Math.max(before.length, after.length)
  const parts = longest <= MAX_LINE_CHARACTERS && diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS })
  if (!parts) return undefined
  const shared = parts.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.trim().length), 0)
  if (shared < LEAST_SHARED * Math.min(before.trim().length, after.trim().length)) return undefined
  const side = (own: "added" | "removed", other: "added" | "removed"): boolean[] =>
    parts.flatMap((part) => (part[other] ? [] : Array<boolean>(part.value.length).fill(part[own])))
  return [side("removed", "added"), side("added", "removed")]
}

/** Puts `<mark>` around the changed characters of a highlighted line. No mark spans one of its tags. */
export function withMarks(markup: string, changed: boolean[]): string {
  let index = 0
  return markup
    .replace(/<[^>]*>|&#?\w+;|./gs, (piece) =>
      piece.startsWith("<") || !changed[index++] ? piece : `<mark>${piece}</mark>`,
    )
    .replaceAll("</mark><mark>", "")
}
