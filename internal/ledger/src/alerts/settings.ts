import { z } from "zod"

const url = z.url({ protocol: /^https?$/, error: "expected an http or https URL" })
const auto = z.union([z.boolean(), z.literal("auto")], { error: 'expected true, false or "auto"' }).default("auto")
const EVENTS = ["idle", "permission", "question", "error", "outcome"] as const

/** The `notifications` section. */
export const alertSettingsSchema = z.strictObject({
  desktop: auto.describe('Show a desktop notification. "auto": unless over SSH.'),
  terminal: auto.describe(
    'Ask the terminal to notify, and ring its bell. "auto": over SSH, or when the desktop fails.',
  ),
  sound: z.boolean().default(true).describe("Play a sound on macOS and Windows, and ring the terminal's bell."),
  events: z
    .array(z.enum(EVENTS))
    .default([...EVENTS])
    .describe("What to alert on."),
  ntfy: z
    .union([url, z.strictObject({ url, token: z.string().optional() })], {
      error: "expected a topic's URL, or { url, token }",
    })
    .optional()
    .describe("The URL of an ntfy topic, or { url, token }."),
  webhook: z
    .union([url, z.strictObject({ url, headers: z.record(z.string(), z.string()).optional() })], {
      error: "expected a URL, or { url, headers }",
    })
    .optional()
    .describe("A URL that is sent each alert as JSON, or { url, headers }."),
  command: z
    .string()
    .min(1)
    .optional()
    .describe("A shell command that gets each alert as JSON on stdin and in PERKS_ALERT_* variables."),
})
export type AlertSettings = z.output<typeof alertSettingsSchema>
