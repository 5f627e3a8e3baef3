import { z } from "zod"
import { variableName } from "./settings.ts"

const text = (maxLength: number): z.ZodString => z.string().trim().min(1).max(maxLength)
const TIME = String.raw`(?:[01]?\d|2[0-3]):[0-5]\d`

export const gateSchema = z.strictObject({
  command: text(4000).describe("A shell command. Its output means that there is work, and goes to the model."),
  output_of: text(4000).describe("A shell command. There is work when its output has changed."),
  files: z.array(text(1000)).min(1).max(100).describe("Paths or globs. There is work when such files have changed."),
  checklist_file: text(1000).describe("A Markdown file. There is work while it has an item that is not ticked."),
  active_hours: z
    .string()
    .regex(new RegExp(`^(${TIME})-(?!\\1$)(?:${TIME}|24:00)$`), "expected two different times, such as 09:00-17:30")
    .describe("Such as 09:00-17:30, in the job's time zone. Outside them nothing runs."),
})

/** The fields of a job that a person or a model can set. */
export const fields = {
  cron: z.string().max(1000).describe('Five fields: minute hour day month weekday, such as "0 9 * * 1-5".'),
  prompt: text(100_000).describe("What to do. It runs in a new session, so say everything. May be a /goal or a /loop."),
  kind: z.enum(["job", "routine"]).describe("A routine keeps notes, and stays quiet when it has nothing to report."),
  name: text(100)
    .regex(/^\P{Cc}*$/u, "expected one line")
    .describe("A short name, unique in this project."),
  timezone: text(100).describe("An IANA zone, such as Europe/Berlin. Default: this machine's."),
  timeout: z
    .number()
    .positive()
    .max(604_800)
    .describe("Seconds that one run may take. Default: 300, or as a goal or loop needs."),
  once: z.boolean().describe("Delete the job after its first successful run."),
  enabled: z.boolean().describe("false pauses the job, and true resumes it."),
  agent: text(200).describe("The agent to run as."),
  model: text(200)
    .regex(/^[^/]+\/.+$/, "expected provider/model")
    .describe("As provider/model."),
  session: z
    .string()
    .regex(/^(fresh|reuse|ses_\w+)$/, 'expected "fresh", "reuse" or a session id')
    .describe('"fresh" (the default), "reuse" to continue the last run\'s session, or a session id.'),
  checklist: z.array(text(1000)).max(100).describe("What a routine checks in each run."),
  env: z.array(variableName).max(100).describe("Names of variables, such as an API key, to save for the runs."),
}
