import { expect, test } from "bun:test"
import { brandOf } from "./brand.ts"
import { renderEmail } from "./render/layout.ts"
import { argumentsFor } from "./request.ts"

test("single tildes are literal, and double ones strike through", () => {
  const body = "a.ts (~300 lines) and b.ts (~900 lines). It takes 3~5 s, not 10~20 s"
  const { html } = renderEmail(brandOf({ brand: {} }), { subject: "s", body: `${body}\n\n~~old~~` })
  expect(html).toContain(body)
  expect(html).toMatch(/<(del|s)\b[^>]*>old</)
})

test.each([
  ["Acme's agent", "Open Acme", "Sent by an automated agent for Acme."],
  ["Build bot", "Open the link", "Sent automatically by Build bot."],
])("mail from %s has the button %j, as the tool's schema says", (name, ctaLabel, footer) => {
  const brand = brandOf({ brand: {}, from: { name } })
  expect(brand).toMatchObject({ alias: name, ctaLabel, footer })
  expect(argumentsFor(brand).cta_label.parse(undefined)).toBe(ctaLabel)
})

test.each([
  "It is 2*3*4, or w*h*d",
  "Matched src/*.ts and test/*.ts",
  "Ignore *.log, build/* and src/**/*.ts, lib/**/*.js",
  "See __init__.py, __tests__/a.ts and __main__()",
])("%j keeps its stars and underscores, beside real emphasis", (body) => {
  const emphasis = "*one*, __two__, **.env** and yes/**no**"
  const { html } = renderEmail(brandOf({ brand: {} }), { subject: "s", body: `${body}\n\n${emphasis}` })
  expect(html).toContain(body)
  for (const word of ["one", "two", ".env", "no"]) expect(html).toContain(`>${word}</`)
})
