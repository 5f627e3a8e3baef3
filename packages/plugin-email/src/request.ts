import { z } from "zod"
import type { Brand } from "./brand.ts"
import { address, bucket, key, line } from "./fields.ts"

const MAX_FILES = 20

/** Also accepts an empty string, which some models pass for every optional argument that they do not use. */
const orBlank = (field: z.ZodString): z.ZodOptional<z.ZodString> =>
  z
    .string()
    .trim()
    .superRefine((text, context) => {
      for (const { message } of (text && field.safeParse(text).error?.issues) || []) context.addIssue(message)
    })
    .optional()

const shape = {
  to: address.describe("The recipient's address. One for each call"),
  subject: line(500).min(1).describe("The subject, on one line"),
  body: z.string().min(1).describe("The message in Markdown. Tables and code blocks work; HTML and images do not"),
  firstname: line(100).optional().describe("The recipient's first name. It adds a greeting, so write none in the body"),
  cta_url: line(4000).optional().describe("An http, https or mailto URL, shown as a button"),
  cta_label: line(100).describe("The button's text"),
  alias: line(100).describe("The sender's display name"),
  sender: orBlank(address).describe("The sender's address. Leave it out to use the configured one"),
  file_s3_keys: z.array(key).max(MAX_FILES).optional().describe("Keys of S3 objects to attach. Needs s3_bucket"),
  s3_bucket: orBlank(bucket).describe("The bucket that holds file_s3_keys"),
}

type Branded = "cta_label" | "alias"
type Arguments = Omit<typeof shape, Branded> & Record<Branded, z.ZodDefault<z.ZodString>>

export type Request = z.output<z.ZodObject<Arguments>>

/** The arguments of `send_email`. */
export function argumentsFor({ ctaLabel, alias }: Brand): Arguments {
  return { ...shape, cta_label: shape.cta_label.default(ctaLabel), alias: shape.alias.default(alias) }
}
