import { z } from "zod"
import { filterSchema } from "./config/filter-schema.ts"

export const SOURCES = [
  ...(["auto", "github", "gitea", "forgejo", "gitlab"] as const),
  ...(["standard", "slack", "stripe", "eventbridge", "sns", "generic"] as const),
] as const
const TARGETS = [
  ...(["log", "http", "github_comment", "gitea_comment", "gitlab_comment"] as const),
  ...(["github_pull_request", "gitea_pull_request", "gitlab_merge_request"] as const),
] as const

const lower = (value: unknown): unknown => (typeof value === "string" ? value.trim().toLowerCase() : value)
// A value from `{env:NAME}` is always a string, so numbers are also accepted as strings.
const numeric = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (typeof value === "string" && value.trim() ? Number(value) : value), schema)
const count = (fallback: number, max = 2 ** 31) => numeric(z.int().min(1).max(max)).default(fallback)
const seconds = (fallback: number) => numeric(z.number().positive().max(604_800)).default(fallback)
const names = z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(z.string().min(1)))
const url = z.url({ protocol: /^https?$/, error: "expected an http or https URL" })
const fifo = url.refine((text) => text.endsWith(".fifo"), "expected a FIFO queue, whose name ends in .fifo")
const unsupported = (why: string) => z.never(why).optional().describe(`Not supported: ${why}`)
const action = z.enum(["allow", "ask", "deny"])
const template = z.union([z.string(), z.number().transform(String)])

const route = z.strictObject({
  enabled: z.boolean().default(true).describe("false makes the route answer 403"),
  source: z.preprocess(lower, z.enum(SOURCES)).default("auto").describe('The sender. "auto": GitHub, Gitea or GitLab'),
  secret: z.string().optional().describe("What the sender signs with. Default: gateway.secret"),
  topics: z
    .array(z.string().regex(/^arn:aws[\w-]*:sns:[a-z0-9-]+:\d{12}:[\w.-]+$/, "expected an SNS topic's ARN"))
    .default([])
    .describe("The SNS topics to accept"),
  events: names.default([]).describe("The events to accept. Empty: all"),
  filters: z
    .preprocess((value) => [value].flat(), z.array(filterSchema))
    .default([])
    .describe("Conditions that must all hold"),
  script: z.string().optional().describe("A program that filters or rewrites the payload, which it gets on stdin"),
  dedupe: z.enum(["id", "body"]).default("id").describe('"body" also refuses a signed body sent under a new id'),
  prompt: z.string().trim().min(1).optional().describe("The task, with {a.b} for values of the payload"),
  max_value_chars: count(70_000).describe("Longer values are cut, with a mark"),
  directory: z.string().min(1).optional().describe("Where the agent runs. Default: the project that declares it"),
  agent: z.string().min(1).optional().describe("The agent. Default: OpenCode's"),
  model: z
    .string()
    .regex(/^[^/]+\/.+$/, "expected provider/model")
    .optional()
    .describe("The model, as provider/model"),
  timeout_seconds: seconds(900).describe("How long a run may take"),
  max_cost: z.number().positive().optional().describe("Dollars that one run may spend"),
  permission: z
    .record(z.string(), z.union([action, z.record(z.string(), action)], "expected allow, deny, or patterns of them"))
    .default({})
    .describe("What the agent may do beyond reading the project, in OpenCode's own form"),
  toolsets: z
    .array(z.enum(["terminal", "file", "web"]))
    .default([])
    .describe("Short for allowing bash, edit, or webfetch and websearch"),
  skills: names.default([]).describe("Skills that the agent is told, and allowed, to load"),
  keep_env: names.default([]).describe("Variables that the run keeps although they hold a secret of the gateway"),
  session: z.string().min(1).optional().describe("Events with the same key go into one conversation, in order"),
  coalesce: z
    .strictObject({
      key: z.string().min(1).describe("Events with the same key are one burst"),
      window_seconds: seconds(30).describe("The quiet time that ends a burst"),
      max_wait_seconds: seconds(300).describe("The longest that a burst is held"),
    })
    .optional()
    .describe("Run only the newest event of a burst"),
  deliver: z
    .preprocess(lower, z.literal([...TARGETS, false]))
    .default("log")
    .describe("Where the reply goes. false: nowhere"),
  deliver_extra: z
    .strictObject({
      url: z
        .string()
        // An unset variable gives an empty string. `targetProblem` reports that, so only this route stays off.
        .refine((text) => !text || url.safeParse(text).success, "expected an http or https URL")
        .refine((text) => !/[{}]/.test(text), "must be a fixed address, with no {name} in it")
        .optional()
        .describe("The endpoint, or the forge's address"),
      token: z.string().optional().describe("Default for a forge: GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN"),
      headers: z.record(z.string(), z.string()).default({}).describe("More request headers"),
      repo: template.optional().describe("The repository. Default: the event's"),
      base: z.string().min(1).optional().describe("The branch that a pull request is for. Default: the repository's"),
      pr_number: template.optional().describe("The pull or merge request. Default: the event's"),
      issue_number: template.optional().describe("The issue. Default: the event's"),
    })
    .prefault({})
    .describe("Details of the target"),
  check: z
    .string()
    .trim()
    .optional()
    .describe("The shell command that verifies the agent's change. Default: workspace.check"),
  in_place: z.boolean().default(false).describe("Work in the checkout itself, and not in a clone of its last commit"),
  deliver_only: z.boolean().default(false).describe("Deliver the filled-in prompt, with no agent"),
  cron_job: unsupported("a route cannot fire a job; give it the job's prompt"),
  profile: unsupported('there are no profiles; use "directory" and "agent"'),
})

/** The `gateway` section. */
export const settingsSchema = z.strictObject({
  port: count(8644, 65_535).describe("The port to listen on"),
  host: z.string().min(1).default("127.0.0.1").describe("The address to listen on"),
  secret: z.string().optional().describe("For routes that have none of their own"),
  routes: z
    .record(z.string().regex(/^\w[\w.-]*$/), route, {
      error: ({ code }) => (code === "invalid_key" ? "a route's name takes letters, digits, _, . and -" : undefined),
    })
    .default({})
    .describe("Each is served at POST /webhooks/<name>"),
  concurrency: count(2, 256).describe("Runs at once, in each worker"),
  max_pending: count(10_000).describe("Past this many unfinished deliveries, senders get 503"),
  max_body_bytes: count(25 * 1024 * 1024).describe("Past this, senders get 413"),
  max_attempts: count(3, 100).describe("Tries of a failing run"),
  max_deliver_attempts: count(10, 100).describe("Tries of posting a reply"),
  retry_seconds: seconds(30).describe("The wait before the second try. It doubles each time, up to an hour"),
  retention_days: numeric(z.number().min(4))
    .default(7)
    .describe("How long finished deliveries are kept and recognised. Dead ones stay four times as long"),
  script_timeout_seconds: seconds(30).describe("How long a route's script may take"),
  rate_limit: unsupported('intake is not limited; see "concurrency" and "max_pending"'),
  queue: z
    .preprocess(
      (value) => (typeof value === "string" ? { url: value } : value),
      z.strictObject({
        url: fifo.describe("The queue's URL"),
        dead_letter_url: fifo.optional().describe("The queue that gets dead deliveries"),
        region: z.string().optional().describe("Default: the one in the URL, or the AWS client's"),
        endpoint: url.optional().describe("For a server that is not AWS"),
        visibility_seconds: numeric(z.int().min(2).max(43_200))
          .default(60)
          .describe("How soon a dead worker's delivery goes to another"),
      }),
    )
    .optional()
    .describe("An SQS FIFO queue, for several machines. Default: SQLite on this one"),
})

export type Settings = z.output<typeof settingsSchema>
export type RouteSettings = z.output<typeof route>
export type Source = (typeof SOURCES)[number]
