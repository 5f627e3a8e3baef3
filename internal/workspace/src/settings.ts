import { z } from "zod"

/** The `workspace` section. */
export const settingsSchema = z.strictObject({
  setup: z
    .string()
    .trim()
    .min(1)
    .optional()
    .describe("A shell command that prepares each run's workspace, such as: uv sync"),
})
