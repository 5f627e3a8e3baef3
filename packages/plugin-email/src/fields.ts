import { z } from "zod"

// These are refinements and no patterns, because some providers refuse a tool whose schema has a pattern they cannot read.

const ADDRESS = /^[\w'+=-]+(?:\.[\w'+=-]+)*@[a-z\d-]+(?:\.[a-z\d-]+)*$/i

export const isAddress = (text: string): boolean => text.length <= 254 && ADDRESS.test(text)

/** One bare mailbox. A list, a name or a comment could hide a second recipient from whoever checks the first. */
export const address = z.string().trim().refine(isAddress, "give one plain address, such as name@example.com")

/** Text for a header. */
export const line = (most: number): z.ZodString =>
  z
    .string()
    .max(most)
    .refine((text) => !/[\p{Cc}\p{Zl}\p{Zp}]/u.test(text), "must be one line, with no control characters")

export const bucket = z
  .string()
  .refine((name) => /^[a-z\d][a-z\d.-]{1,61}[a-z\d]$/.test(name), "give a bucket's name alone, without s3://")

/** An HTTP client may resolve `..`, which would lead out of the bucket that was approved. */
export const key = line(1024).refine(
  (text) => /[^/]$/.test(text) && !/(?:^|[/\\])\.\.?(?:[/\\]|$)/.test(text),
  "give a file's key, with no . or .. segment",
)

/** The URL in its normal form, if it is absolute and of a kind that is safe to click. */
export function safeUrl(text: string): string | undefined {
  const url = URL.parse(text)
  return url && ["http:", "https:", "mailto:"].includes(url.protocol) ? url.href : undefined
}
