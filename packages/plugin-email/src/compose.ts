import { posix } from "node:path"
import { decodeHTMLStrict } from "entities/decode"
import { brandOf } from "./brand.ts"
import type { Email } from "./message.ts"
import { renderEmail } from "./render/layout.ts"
import { withoutControls } from "./render/markdown.ts"
import type { Request } from "./request.ts"
import type { Settings } from "./settings.ts"

export type Mask = (text: string) => Promise<string>

const countMasks = (text: string): number => text.split("[redacted").length

/**
 * Markdown escapes can hide a secret from `mask`, and rendering would turn `ghp\_…` back into a token. If unescaping
 * the body reveals more secrets, the unescaped and masked body is used.
 */
async function maskMarkdown(body: string, mask: Mask): Promise<string> {
  const masked = await mask(body)
  const unescaped = decodeHTMLStrict(masked.replace(/\\([!-/:-@[-`{-~])/g, "$1"))
  const maskedUnescaped = unescaped === masked ? masked : await mask(unescaped)
  return countMasks(maskedUnescaped) > countMasks(masked) ? maskedUnescaped : masked
}

/** Masks all text from the model before rendering it, because a secret is not recognisable after HTML escaping. */
export async function compose(
  settings: Settings,
  request: Request,
  mask: Mask,
): Promise<{ email: Email; warnings: string[] }> {
  const { to, s3_bucket: bucket, file_s3_keys: keys = [] } = request
  if (keys.length > 0 && !bucket) throw new Error("file_s3_keys needs s3_bucket.")
  const brand = brandOf(settings)
  let masked = false
  async function maskField(text = ""): Promise<string> {
    const safe = text && (await mask(text))
    masked ||= safe !== text
    return safe
  }

  const subject = await maskField(request.subject)
  const { html, text, warning } = renderEmail(brand, {
    subject,
    body: await maskMarkdown(withoutControls(request.body), maskField),
    firstname: await maskField(request.firstname),
    ctaUrl: await maskField(request.cta_url),
    ctaLabel: await maskField(request.cta_label),
  })
  const from = {
    name: (await maskField(request.alias)) || brand.alias,
    address: request.sender || settings.from?.address,
  }
  const attachments = await Promise.all(
    [...new Set(keys)].map(async (key) => ({
      bucket: bucket as string,
      key,
      name: await maskField(posix.basename(key)),
    })),
  )
  const warnings = [warning, masked && "Credentials in it were masked."].filter((line) => typeof line === "string")
  return { email: { to, from, subject, html, text, attachments }, warnings }
}
