import { z } from "zod"
import { TIMEOUT_MS } from "./results.ts"

/** The `tinyagi` section of `tfcode.json`. */
export const settingsSchema = z.strictObject({
  timeoutMs: z
    .int()
    .min(1)
    .max(600_000)
    .default(TIMEOUT_MS)
    .describe("How long a message plugin may take to load, to activate, or over one message or event"),
})
