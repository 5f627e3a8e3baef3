import { z } from "zod"

// These schemas use `refine` instead of `regex`, because some providers reject a tool whose JSON schema has a pattern
// that they cannot parse.

const ADDRESS = /^[\w'+=-]+(?:\.[\w'+=-]+)*@[a-z\d-]+(?:\.[a-z\d-]+)*$/i

export const isAddress = (text: string): boolean => text.length <= 254 && ADDRESS.test(text)

/** A single plain address. A list, a display name or a comment could hide a second recipient from the approval. */
export const address = z.string().trim().refine(isAddress, "give one plain address, such as name@example.com")

/** A single line of text, which is safe to put in an email header. */
export const line = (maxLength: number): z.ZodString =>
  z
    .string()
    .max(maxLength)
    .refine((text) => !/[\p{Cc}\p{Zl}\p{Zp}]/u.test(text), "must be one line, with no control characters")

export const bucket = z
  .string()
  .refine((name) => /^[a-z\d][a-z\d.-]{1,61}[a-z\d]$/.test(name), "give a bucket's name alone, without s3://")

/** An S3 key. An HTTP client may resolve `..` in it, which would reach outside the approved bucket. */
export const key = line(1024).refine(
  (text) => /[^/]$/.test(text) && !/(?:^|[/\\])\.\.?(?:[/\\]|$)/.test(text),
  "give a file's key, with no . or .. segment",
)

/** The normalised URL, if it is absolute and its protocol is safe to click. */
export function safeUrl(text: string): string | undefined {
  const url = URL.parse(text)
  return url && ["http:", "https:", "mailto:"].includes(url.protocol) ? url.href : undefined
}
