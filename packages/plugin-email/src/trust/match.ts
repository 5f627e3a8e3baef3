/** Something that the model chose, and that the user has to stand behind. */
export interface Choice {
  kind: "address" | "bucket"
  value: string
}

const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")

// Latin letters only, because Chinese and Japanese put no space around an address.
const LETTER = String.raw`[\p{Script=Latin}\p{N}\p{M}]`
const START = `(?<!${LETTER}|[_+@-]|${LETTER}[.'=%&])`
const END = `(?!${LETTER}|[_@]|[.-]+${LETTER})`

/** Whether `words` hold this very name, and not merely a longer one that contains it. */
export function isWritten({ kind, value }: Choice, words: string): boolean {
  const name = literal(value)
  // "Send the backups report" does not name the bucket "backups".
  const isWord = kind === "bucket" && /^(?:[a-z]+|\d+)$/.test(value)
  const beside = String.raw`[\s"'\x60:=]{1,4}`
  const forms = isWord
    ? [`s3://${name}`, `bucket(?: is| named| called)?${beside}${name}`, `${START}${name}${beside}(?:s3 )?bucket`]
    : [START + name]
  return forms.some((form) => new RegExp(form + END, "iu").test(words))
}

export function isAllowed({ kind, value }: Choice, allow: readonly string[]): boolean {
  return allow.some((entry) => {
    if (entry !== "*" && entry.includes("@") !== (kind === "address")) return false
    const pattern = entry.replace(/^s3:\/\//i, "").replace(/^@/, "*@")
    return new RegExp(`^${pattern.split(/\*+/).map(literal).join(".*")}$`, "i").test(value)
  })
}

/** Every address and `s3://` bucket that a text names. */
export function choicesIn(text: string): Choice[] {
  // Each @ is looked at on its own, so that one address cannot swallow the start of the next.
  const addresses = [...text.matchAll(/(?<=([\w'+=.-]{1,254}))@([a-z\d.-]{0,253}[a-z\d])/giu)]
    // A domain has a dot before a letter, which `zod@4.1.8` and `bun@latest` have not.
    .filter(([, , domain = ""]) => /\.[a-z]/iu.test(domain))
    .map(([, name = "", domain]) => `${name.replace(/^'+/, "")}@${domain}`)
  const buckets = text.match(/(?<=s3:\/\/)[a-z\d.-]{2,62}[a-z\d]/gi) ?? []
  return [
    ...addresses.map((value): Choice => ({ kind: "address", value })),
    ...buckets.map((value): Choice => ({ kind: "bucket", value })),
  ]
}
