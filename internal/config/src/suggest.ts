import { distance } from "fastest-levenshtein"

/** The known word that `word` is most likely a slip for, if any is close. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, "")
  const slack = word.length > 6 ? 2 : 1
  const letters = (text: string): string => [...plain(text)].sort().join("")
  return known
    .map((candidate) => {
      const apart = distance(plain(word), plain(candidate))
      // Two swapped letters are one slip, although they are two edits.
      return { candidate, apart: apart === 2 && letters(word) === letters(candidate) ? 1 : apart }
    })
    .filter(({ apart }) => apart <= slack)
    .sort((a, b) => a.apart - b.apart)[0]?.candidate
}

/** The end of a message about an unknown word: the likely one, or else all that are known. */
export function hint(word: string, known: readonly string[]): string {
  const likely = suggest(word, known)
  return likely ? `did you mean "${likely}"?` : `known: ${known.join(", ") || "none"}`
}
