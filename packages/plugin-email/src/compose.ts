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

/** Rendering turns `ghp\_…` back into a token. So where escapes hide one from the mask, the body goes without them. */
async function maskMarkdown(body: string, mask: Mask): Promise<string> {
  const masked = await mask(body)
  const bare = decodeHTMLStrict(masked.replace(/\\([!-/:-@[-`{-~])/g, "$1"))
  const maskedBare = bare === masked ? masked : await mask(bare)
  return countMasks(maskedBare) > countMasks(masked) ? maskedBare : masked
}

/** Masks every text of the model's, and only then renders: escaping would change a secret's spelling. */
export async function compose(
  settings: Settings,
  request: Request,
  mask: Mask,
): Promise<{ email: Email; warnings: string[] }> {
  const { to, s3_bucket: bucket, file_s3_keys: keys = [] } = request
  if (keys.length > 0 && !bucket) throw new Error("file_s3_keys needs s3_bucket.")
  const brand = brandOf(settings)
  let masked = false
  async function hide(text = ""): Promise<string> {
    const safe = text && (await mask(text))
    masked ||= safe !== text
    return safe
  }

  const subject = await hide(request.subject)
  const { html, text, warning } = renderEmail(brand, {
    subject,
    body: await maskMarkdown(withoutControls(request.body), hide),
    firstname: await hide(request.firstname),
    ctaUrl: await hide(request.cta_url),
    ctaLabel: await hide(request.cta_label),
  })
  const from = { name: (await hide(request.alias)) || brand.alias, address: request.sender || settings.from?.address }
  const attachments = await Promise.all(
    [...new Set(keys)].map(async (key) => ({ bucket: bucket as string, key, name: await hide(posix.basename(key)) })),
  )
  const warnings = [warning, masked && "Credentials in it were masked."].filter((line) => typeof line === "string")
  return { email: { to, from, subject, html, text, attachments }, warnings }
}
