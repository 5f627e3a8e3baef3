import { basename, extname } from "node:path"
import highlighter from "highlight.js/lib/common"
import { html } from "hono/html"

/** Some grammars are slow on minified code, which nobody reads for its colours. */
export const MAX_LINE_CHARACTERS = 500

/** Lines of a file as HTML, one string for each. A comment or string that spans lines is closed and opened again at each end. */
export function highlightLines(path: string, lines: string[]): string[] {
  const language = extname(path).slice(1) || basename(path)
  if (!highlighter.getLanguage(language) || lines.some(({ length }) => length > MAX_LINE_CHARACTERS))
    return lines.map((line) => String(html`${line}`))

  const open: string[] = []
  return highlighter
    .highlight(lines.join("\n"), { language, ignoreIllegals: true })
    .value.split("\n")
    .map((line) => {
      const reopened = open.join("")
      for (const [tag] of line.matchAll(/<\/?span[^>]*>/g)) tag === "</span>" ? open.pop() : open.push(tag)
      return reopened + line + "</span>".repeat(open.length)
    })
}
