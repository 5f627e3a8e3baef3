import { distance } from "fastest-levenshtein"

/** The known word that `word` is most likely a typo for, if any is close. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "")
  const maxEdits = word.length > 6 ? 2 : 1
  const letters = (text: string): string => [...plain(text)].sort().join("")
  return known
    .map((candidate) => {
      const edits = distance(plain(word), plain(candidate))
      // Two swapped letters are one typo, although they are two edits.
      return { candidate, edits: edits === 2 && letters(word) === letters(candidate) ? 1 : edits }
    })
    .filter(({ edits }) => edits <= maxEdits)
    .sort((a, b) => a.edits - b.edits)[0]?.candidate
}

/** The end of a message about an unknown word: the likely one, or else all that are known. */
export function hint(word: string, known: readonly string[]): string {
  const likely = suggest(word, known)
  return likely ? `did you mean "${likely}"?` : `known: ${known.join(", ") || "none"}`
}
