import { z } from "zod"

export const BACKENDS = ["systemd", "launchd", "crontab", "daemon"] as const
export type BackendName = (typeof BACKENDS)[number]

export const policySchema = z.strictObject({
  missed: z
    .enum(["catch-up", "skip"])
    .describe("After slots were missed: run once for all of them (catch-up, the default), or wait for the next."),
  max_daily_cost: z
    .number()
    .positive()
    .nullable()
    .describe("Dollars that one job may spend in a day of its time zone. Default: 5. null: no cap."),
  pause_after_failures: z.int().min(0).describe("Pause after this many failures in a row. Default: 3. 0: never."),
})
export type Policy = z.output<typeof policySchema>
export const DEFAULT_POLICY: Policy = { missed: "catch-up", max_daily_cost: 5, pause_after_failures: 3 }

export const variableName = z.string().regex(/^[A-Za-z_]\w*$/, "expected a variable's name, without its value")

/** The `scheduler` section. */
export const settingsSchema = z.strictObject({
  backend: z
    .enum(["auto", ...BACKENDS])
    .default("auto")
    .describe(
      'What starts jobs on schedule. "auto": launchd on macOS, else systemd, else a running cron, else our daemon.',
    ),
  env: z.array(variableName).default([]).describe("Variables of your shell to save, privately, with each new job."),
  policy: policySchema.partial().default({}).describe("The policy that new jobs start with."),
})
export type Settings = z.output<typeof settingsSchema>
