import { z } from "zod"
import { DEFAULT_CHECK_MINUTES } from "./check.ts"

const command = z.string().trim().min(1).optional()

/** The `workspace` section. */
export const settingsSchema = z.strictObject({
  setup: command.describe("A shell command that prepares each run's workspace, such as: uv sync"),
  check: command.describe("The shell command that each run's change is verified with, such as: npm test"),
  check_minutes: z
    .number()
    .positive()
    .max(1440)
    .default(DEFAULT_CHECK_MINUTES)
    .describe("How long one run of a check may take."),
})

export type WorkspaceSettings = z.output<typeof settingsSchema>
