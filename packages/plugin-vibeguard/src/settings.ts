import { hint } from "@agent-perks/config"
import { hasRoundedNumber, messageOf, parseDuration, ROUNDED_NUMBER } from "@agent-perks/system"
import { z } from "zod"
import { RECOGNIZERS } from "./detect/personal.ts"

const DURATION = 'expected a duration with a unit, such as "90m" or "1h30m"; "0s" never expires'

const duration = z
  .string(DURATION)
  .refine((text) => parseDuration(text) !== undefined, DURATION)
  .transform((text) => parseDuration(text) as number)

const flag = z.union([z.boolean(), z.stringbool({ truthy: ["true"], falsy: ["false"] })], "expected true or false")

function toCategory(name = ""): string {
  return (
    name
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .slice(0, 48)
      .toUpperCase()
      .match(/[A-Z0-9]+/g) ?? ["TEXT"]
  )
    .slice(0, 8)
    .join("_")
}

const category = z.string().optional().describe("The name in the placeholder. Default: TEXT")
const literal = z
  .union([z.string(), z.number()], "expected text")
  .refine((value) => !hasRoundedNumber(value), ROUNDED_NUMBER)
  .transform((value) => String(value).trim())
const nonEmpty = literal.refine(Boolean, "must not be empty")

/** A bare string is short for an object with only this key. */
const orShorthand = (key: string) => (entry: unknown) => (typeof entry === "object" ? entry : { [key]: entry })

const keyword = z
  .preprocess(orShorthand("value"), z.strictObject({ value: nonEmpty.describe("The exact text"), category }))
  .transform((entry) => ({ value: entry.value, category: toCategory(entry.category) }))

const regex = z
  .preprocess(
    orShorthand("pattern"),
    z.strictObject({
      pattern: nonEmpty.describe("A JavaScript regex. The whole match is hidden"),
      flags: z.string().default("").describe("Its flags, such as i"),
      category,
    }),
  )
  .transform((entry, context) => {
    // Go and Python put flags at the start of a pattern. The `y` flag is dropped, since it would stop the search early.
    const inline = /^(?:\(\?[ims]+\))*/.exec(entry.pattern)?.[0] ?? ""
    const flags = new Set(`g${entry.flags}${inline}`.replace(/[(?)y\s]/g, ""))
    try {
      return {
        regex: new RegExp(entry.pattern.slice(inline.length), [...flags].join("")),
        category: toCategory(entry.category),
      }
    } catch (error) {
      // Node's error message quotes the pattern, which may itself contain a secret.
      context.addIssue({ code: "custom", message: messageOf(error).replace(/: \/.*\/\w*:/s, ":") })
      return z.NEVER
    }
  })

const recognizer = z.preprocess(
  (name) => (typeof name === "string" ? name.trim().toLowerCase() : name),
  z.enum(RECOGNIZERS, { error: ({ input }) => `unknown recognizer "${input}"; ${hint(String(input), RECOGNIZERS)}` }),
)

const host = z
  .string()
  .toLowerCase()
  .regex(/^(?:\*\.)?[a-z0-9_.-]+$/, 'expected a host alone, such as "api.example.com" or "*.example.com"')

export const settingsSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors"),
  enabled: flag.default(true).describe("false switches VibeGuard off"),
  debug: flag.default(false).describe("Log how many values are hidden and restored, never which"),
  placeholder_prefix: z.string().min(1).max(64).default("__VG_").describe("How each placeholder begins"),
  restore_hosts: z.array(host).default([]).describe("Hosts to which webfetch may send a credential"),
  restore_tools: z
    .array(z.string())
    .default([])
    .describe("Tools that Perks does not know, and that may get a credential"),
  session: z
    .strictObject({
      ttl: duration.prefault("1h").describe("How long an unused value stays in memory"),
      max_mappings: z.coerce
        .number("expected a number")
        .int()
        .positive()
        .default(100_000)
        .describe("How many values a session keeps in memory"),
    })
    .prefault({})
    .describe("Limits for each session, together with its subagents"),
  patterns: z
    .strictObject({
      credentials: flag.default(true).describe("Find tokens, keys and passwords, and the secrets of the environment"),
      builtin: z
        .array(recognizer)
        .optional()
        .describe("The kinds of personal data to hide whole. Default: only the values that can identify somebody"),
      keywords: z.array(keyword).default([]).describe("Exact texts to hide"),
      regex: z.array(regex).default([]).describe("Patterns to hide"),
      exclude: z.array(literal).default([]).describe("Whole matches to leave alone, and mail domains"),
    })
    .prefault({})
    .describe("What to hide"),
})

/** `session.ttl` is in milliseconds here. */
export type Settings = z.output<typeof settingsSchema>
