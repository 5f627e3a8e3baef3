import { escapeRegex } from "@agent-perks/system"

/** An address or bucket that the model chose, and that needs the user's approval. */
export interface Target {
  kind: "address" | "bucket"
  value: string
}

// Only Latin letters continue a name, because Chinese and Japanese put no spaces around an address.
const LETTER = String.raw`[\p{Script=Latin}\p{N}\p{M}]`
const START = `(?<!${LETTER}|[_+@-]|${LETTER}[.'=%&])`
const END = `(?!${LETTER}|[_@]|[.-]+${LETTER})`

/** Whether `words` contain exactly this name, and not only a longer name that includes it. */
export function isMentioned({ kind, value }: Target, words: string): boolean {
  const name = escapeRegex(value)
  // "Send the backups report" does not name the bucket "backups".
  const isWord = kind === "bucket" && /^(?:[a-z]+|\d+)$/.test(value)
  const separator = String.raw`[\s"'\x60:=]{1,4}`
  const forms = isWord
    ? [`s3://${name}`, `bucket(?: is| named| called)?${separator}${name}`, `${START}${name}${separator}(?:s3 )?bucket`]
    : [START + name]
  return forms.some((form) => new RegExp(form + END, "iu").test(words))
}

export function isAllowed({ kind, value }: Target, allow: readonly string[]): boolean {
  return allow.some((entry) => {
    if (entry !== "*" && entry.includes("@") !== (kind === "address")) return false
    const pattern = entry.replace(/^s3:\/\//i, "").replace(/^@/, "*@")
    return new RegExp(`^${pattern.split(/\*+/).map(escapeRegex).join(".*")}$`, "i").test(value)
  })
}

/** Every address and `s3://` bucket that a text names. */
export function targetsIn(text: string): Target[] {
  // Each @ is matched separately, so that one address cannot consume the start of the next.
  const addresses = [...text.matchAll(/(?<=([\w'+=.-]{1,254}))@([a-z\d.-]{0,253}[a-z\d])/giu)]
    // A domain has a dot followed by a letter, which excludes package versions such as `zod@4.1.8` and `bun@latest`.
    .filter(([, , domain = ""]) => /\.[a-z]/iu.test(domain))
    .map(([, name = "", domain]) => `${name.replace(/^'+/, "")}@${domain}`)
  const buckets = text.match(/(?<=s3:\/\/)[a-z\d.-]{2,62}[a-z\d]/gi) ?? []
  return [
    ...addresses.map((value): Target => ({ kind: "address", value })),
    ...buckets.map((value): Target => ({ kind: "bucket", value })),
  ]
}
