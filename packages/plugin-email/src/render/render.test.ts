import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { brandOf } from "../brand.ts"
import { settingsSchema } from "../settings.ts"
import { renderEmail } from "./layout.ts"

const render = (body, more = {}, settings = {}) =>
  renderEmail(brandOf(settingsSchema.parse(settings)), { subject: "S", body, ...more })

/** The elements and attributes that an HTML parser finds. */
function elementsOf(html) {
  const found = []
  new HTMLRewriter()
    .on("*", { element: (tag) => void found.push({ name: tag.tagName, ...Object.fromEntries(tag.attributes) }) })
    .transform(html)
  return found
}
const linksOf = (html) => elementsOf(html).flatMap(({ href }) => href ?? [])

test("raw HTML shows as text, and the Markdown beside it still works", () => {
  const { html, text } = render(
    "<div>\n**List<String>**\n</div>\n\n<code><script>x</script> <!-- note --> &amp; `&amp;`",
  )
  expect(html).toContain("&lt;div&gt;<br><strong>List&lt;String&gt;</strong>")
  expect(html).toContain("&lt;code&gt;&lt;script&gt;x&lt;/script&gt; &lt;!-- note --&gt; &amp; ")
  expect(text).toContain("<code><script>x</script> <!-- note --> & &amp;")
})

test("only http, https and mailto become links", () => {
  const bad = ["javascript:x", "JaVa&#9;Script:x", "data:text/html,x", "file:///x", "//a.example", "/x", "vscode://x"]
  expect(linksOf(render(bad.map((url) => `[a](${url}) <${url}> ![b](${url})`).join("\n\n")).html)).toEqual([])
  const { html, text } = render("[a](https://a.example/?x=1&amp;y=2) http://b.example/?a&copy=1 <c@example.com>")
  expect(linksOf(html)).toEqual([
    "https://a.example/?x=1&amp;y=2",
    "http://b.example/?a&amp;copy=1",
    "mailto:c@example.com",
  ])
  expect(text).toStartWith("a (https://a.example/?x=1&y=2) http://b.example/?a&copy=1 c@example.com\n")
  for (const ctaUrl of bad) expect(() => render("x", { ctaUrl })).toThrow("http, https or mailto")
})

test("an image becomes a link, and a badge stays one link", () => {
  const { html } = render("![plot](https://a.example/p.png) [![ci](https://b.example/b.svg)](https://c.example/)")
  expect(linksOf(html)).toEqual(["https://a.example/p.png", "https://c.example/"])
  expect(html).not.toContain("<img")
})

test("no text, in any field, adds an element, an attribute or a link of another kind", () => {
  const pieces = [
    ...["<img src=x onerror=y>", "<script>", "</td>", "<pre>", "<!--", "-->", '"', "'", "&#x3c;", "&", "\\", "\0"],
    ...["[", "](", ")", "![", "<", ">", "javascript:x", "https://a.example/", "[r]: ", "[r]", " onclick=x "],
    ...["`", "```", "*", "~~", "\n", "\n\n", "> ", "- ", "- [x] ", "1. ", "# ", "|a|\n|-|\n|", "    "],
  ]
  const nasty = fc.array(fc.constantFrom(...pieces), { maxLength: 25, size: "max" }).map((parts) => parts.join(""))
  const tags = /^(html|head|meta|title|style|body|div|table|t[rdh]|p|a|br|hr|h\d|[uo]l|li|pre|code|strong|em|del)$/
  fc.assert(
    fc.property(nasty, nasty, (body, field) => {
      const more = { subject: field, firstname: field, ctaLabel: field, ctaUrl: `mailto:a@example.com?s=${field}` }
      for (const { name, ...attributes } of elementsOf(render(body, more, { brand: { footer: field } }).html)) {
        expect(name === "viewport" || /color-scheme/.test(name) || tags.test(name)).toBe(true)
        expect(Object.keys(attributes).filter((key) => /^on|^src|^background/.test(key))).toEqual([])
        if (attributes.href) expect(attributes.href).toMatch(/^(https?|mailto):/)
      }
    }),
    { seed: 6, numRuns: 500 },
  )
})

test("the plain part has the greeting, lists, tables, code and the button's URL", () => {
  const body = "# Done\n\n3. one\n   - [x] two\n\n| a | long |\n|---|--:|\n| ccc | d |\n\n```\nx < y\n```\n\n> q"
  const { text, html } = render(body, { firstname: "Zoë", ctaUrl: "https://example.com/r" }, { brand: "Acme" })
  expect(text).toBe(
    "Hi Zoë,\n\nDone\n====\n\n3. one\n   - [x] two\n\na    long\nccc  d\n\n    x < y\n\n> q\n\n" +
      "Open Acme: https://example.com/r\n\n-- \nSent by an automated agent for Acme.\n",
  )
  expect(elementsOf(html)).toContainEqual(expect.objectContaining({ name: "ol", start: "3" }))
  expect(elementsOf(html)).toContainEqual(expect.objectContaining({ name: "td", align: "right" }))
})

test("a name in brand or in from replaces the default branding everywhere", () => {
  const cta = { ctaUrl: "https://example.com" }
  expect(render("x", cta).html).toMatch(/ToothFairyAI.*Open TF Code/s)
  for (const settings of [{ brand: "Acme" }, { brand: { name: "Acme" } }, { from: '"Acme" <a@example.com>' }]) {
    const all = JSON.stringify([render("x", cta, settings), brandOf(settingsSchema.parse(settings))])
    expect(all).toContain("Open Acme")
    expect(all).not.toMatch(/ToothFairy|TF Code/)
  }
})

test("the button's text stays readable on a pale brand colour", () => {
  const button = (color) =>
    elementsOf(render("x", { ctaUrl: "https://example.com" }, { brand: { color } }).html).find(({ href }) => href)
  expect(button("#ffe066").style).toEndWith("color:#000000")
  expect(button("#102a54").style).toEndWith("color:#ffffff")
})

test("an email that Gmail would clip has its button first, and a warning", () => {
  const { html, warning } = render("A line.\n\n".repeat(4000), { ctaUrl: "https://example.com/go" })
  expect(html.indexOf("https://example.com/go")).toBeLessThan(5000)
  expect(warning).toContain("Gmail")
  expect(render("A line.").warning).toBeUndefined()
})

test("too much text or nesting is refused with the limit", () => {
  expect(() => render("é".repeat(140_000))).toThrow("280000 bytes, and the limit is 262144")
  for (const depth of [50, 20_000]) expect(() => render(`${">".repeat(depth)} x`)).toThrow("limit of 40")
})

test("a small body that would render into a huge one is refused with the limit", () => {
  const table = `${"|a".repeat(5000)}\n${"|-".repeat(5000)}\n${"x\n".repeat(50_000)}`
  expect(() => render(table)).toThrow("limit of 50000 cells")
  const links = `[r]: https://example.com/${"x".repeat(100_000)}\n\n${"[r] ".repeat(20_000)}`
  expect(() => render(links)).toThrow("links exceed the limit")
})

test("colour codes and control characters are dropped", () => {
  expect(render("\x1b[32mpassed\x1b[0m\0\rnext").text).toStartWith("passed\nnext\n")
})
