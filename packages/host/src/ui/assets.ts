// The files that the browser gets as they are.

import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import comments from "./browser/comments.browser.js" with { type: "text" }
import diffStyle from "./browser/diff.css" with { type: "text" }
import keys from "./browser/keys.browser.js" with { type: "text" }
import live from "./browser/live.browser.js" with { type: "text" }
import main from "./browser/main.browser.js" with { type: "text" }
import reviewStyle from "./browser/review.css" with { type: "text" }
import style from "./browser/style.css" with { type: "text" }
import { ICON } from "./layout.ts"

const script = (text: string): { type: string; text: string } => ({ type: "text/javascript", text })

export const ASSETS: Record<string, { type: string; text: string }> = {
  "icon.svg": { type: "image/svg+xml", text: ICON },
  "style.css": { type: "text/css", text: [style, reviewStyle, diffStyle].join("\n") },
  "main.browser.js": script(main),
  "live.browser.js": script(live),
  "comments.browser.js": script(comments),
  "keys.browser.js": script(keys),
  "idiomorph.js": script(readFileSync(fileURLToPath(import.meta.resolve("idiomorph")), "utf8")),
}
