import { join, parse, resolve } from "node:path"
import { readText } from "@agent-perks/config"
import { realTarget, writeAtomic } from "@agent-perks/system"
import { print } from "@agent-perks/system/cli"
import { brandOf } from "../brand.ts"
import { type Content, renderEmail } from "../render/layout.ts"
import { settingsHere } from "./settings-here.ts"

type Flags = Partial<Omit<Content, "body">> & { out?: string; json?: boolean }

export async function preview(file: string, { out, json, ...content }: Flags): Promise<void> {
  const body = readText(file)
  if (body === undefined) throw new Error(`${file} does not exist.`)
  const { dir, name } = parse(file)
  const { settings } = await settingsHere()
  const { html, text, warning } = renderEmail(brandOf(settings), { subject: name, body, ...content })
  if (warning && !json) process.stderr.write(`${warning}\n`)
  if (out === "-") return print({ html, text, warning }, json, () => html.trimEnd())

  const target = resolve(out ?? join(dir, `${name}.email.html`))
  if (realTarget(target) === realTarget(resolve(file))) throw new Error(`--out would overwrite ${file} itself.`)
  writeAtomic(target, html, 0o644)
  print({ file: target, text, warning }, json, () => `Wrote ${target}`)
}
