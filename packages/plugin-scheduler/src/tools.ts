import { askConsent, briefTools, type HostContext, type Outline } from "@agent-perks/builtin"
import { type ToolContext, type ToolDefinition, tool } from "@agent-perks/core"
import { z } from "zod"
import { detailsToApprove } from "./approval.ts"
import { fields, gateSchema } from "./fields.ts"
import type { Job } from "./job.ts"
import type { Changes, Project } from "./manage.ts"
import { policySchema } from "./settings.ts"
import { shellCommand } from "./shell-command.ts"

/** OpenCode 1.19.5 cuts a tool's output at 50 KB, and keeps the start. */
const OUTPUT_BYTES = 40_000

// These modules import cron-parser and build the schema of a stored job, so they are loaded on first use and not at start-up.
const store = (): Promise<typeof import("./store.ts")> => import("./store.ts")
const manage = (): Promise<typeof import("./manage.ts")> => import("./manage.ts")
const view = (): Promise<typeof import("./view.ts")> => import("./view.ts")

const json = (data: object): string => JSON.stringify(data, null, 1)
const optional = z.object(fields).partial().shape
const id = z.string().describe("The job's id, or its name.")
const policy = policySchema.partial().optional()
const { prompt, kind, enabled, checklist, ...shared } = optional
/** The arguments that `schedule_job` and `create_routine` have in common. */
const common = { ...shared, cron: fields.cron, policy }
const RARE = ["agent", "session", "env"]
const OUTLINES: Record<string, Outline> = {
  schedule_job: { unlisted: ["session", "policy"] },
  create_routine: { unlisted: [...RARE, "model", "once", "policy"], expanded: ["gate"] },
  update_job: { unlisted: [...RARE, "model", "name", "timezone", "once", "kind"] },
  list_jobs: { unlisted: ["offset", "limit"] },
}

/** A model that has just made or changed a job needs this, and no other request does. */
const withAdvice = (job: object): string =>
  json({
    ...job,
    advice: "Tell the user the meaning, the next runs and every problem. It runs only if can_fire is true.",
  })

function allTools(project: Project, host: HostContext): Record<string, ToolDefinition> {
  const { directory, settings, env } = project
  const find = async (reference: string): Promise<string> => (await store()).findInProject(env, directory, reference)
  const read = async (reference: string): Promise<Job> => (await store()).readJob(env, await find(reference))
  async function loadIfAttended(): ReturnType<typeof manage> {
    const module = await manage()
    module.refuseUnattended(env)
    return module
  }

  async function create(changes: Changes, context: ToolContext): Promise<string> {
    const { buildDefinition, createJob } = await loadIfAttended()
    const definition = buildDefinition(project, changes)
    await askConsent(
      host,
      context,
      `schedule a ${definition.kind}`,
      detailsToApprove(definition, settings),
      shellCommand(changes),
    )
    return withAdvice(await createJob(project, definition))
  }

  return {
    schedule_job: tool({
      description:
        "Runs a prompt unattended on a 5-field cron; once: one time. timeout: seconds. env: names of variables to keep.",
      args: { ...common, prompt: fields.prompt, kind: fields.kind.default("job") },
      execute: (args, context) => create(args, context),
    }),
    create_routine: tool({
      description:
        "Like schedule_job, but runs only if its gate finds work: command prints something, output_of (a command) or files (globs) change. active_hours: 09:00-17:00.",
      args: { ...common, checklist, prompt, gate: gateSchema.partial().optional() },
      execute: (args, context) => create({ ...args, kind: "routine" }, context),
    }),
    test_routine: tool({
      description: "Runs a routine, skipping its gate.",
      args: { id },
      async execute(args, context) {
        await loadIfAttended()
        const { tick } = await import("./tick/tick.ts")
        const { outcome, reason, text, sessionID, cost } =
          (await tick(env, await find(args.id), { trigger: "test", signal: context.abort })) ?? {}
        return json({ outcome, reason, reply: text, sessionID, cost })
      },
    }),
    list_jobs: tool({
      description: "Lists jobs and routines.",
      args: { offset: z.int().min(0).default(0), limit: z.int().min(1).max(150).default(100) },
      async execute(page) {
        const { total, jobs, unreadable } = await (await view()).listJobs(env, directory, page)
        const next_offset = page.offset + page.limit < total ? page.offset + page.limit : undefined
        const advice = next_offset && `For more, call this with {"offset":${next_offset}}.`
        return JSON.stringify({
          total,
          next_offset,
          advice,
          unreadable,
          jobs: jobs.map(({ directory: _, ...row }) => row),
        })
      },
    }),
    get_job: tool({
      description: "Shows a job. id may be a name.",
      args: { id },
      execute: async (args) => json(await (await view()).viewJob(env, await read(args.id))),
    }),
    update_job: tool({
      description: "Changes a job or routine; takes their other fields too. policy: {max_daily_cost}.",
      args: {
        id,
        ...optional,
        agent: fields.agent.nullish(),
        model: fields.model.nullish(),
        policy,
        gate: z
          .strictObject(
            Object.fromEntries(Object.entries(gateSchema.shape).map(([key, part]) => [key, part.nullish()])),
          )
          .optional(),
      },
      async execute({ id: reference, ...changes }, context) {
        const { buildDefinition, updateJob } = await loadIfAttended()
        const { titleOf } = await import("./job.ts")
        const old = await read(reference)
        const details = detailsToApprove(buildDefinition(project, changes, old), settings, old)
        if (details.length > 0)
          await askConsent(
            host,
            context,
            `change the ${old.kind} "${titleOf(old)}"`,
            details,
            shellCommand(changes, old.id),
          )
        return withAdvice(await updateJob(project, old.id, changes))
      },
    }),
    delete_job: tool({
      description: "Deletes a job.",
      args: { id },
      async execute(args) {
        const { deleteJob } = await loadIfAttended()
        const found = await find(args.id)
        await deleteJob(project, found)
        return json({ id: found, deleted: true })
      },
    }),
    run_job: tool({
      description: "Starts a job now.",
      args: { id },
      async execute(args) {
        await loadIfAttended()
        const job = await read(args.id)
        await (await import("./start-now.ts")).startNow(env, job)
        return json({
          id: job.id,
          started: true,
          note: "It has not ended yet. get_job and job_logs will show its outcome.",
        })
      },
    }),
    job_logs: tool({
      description: "Reads a job's log.",
      args: { id, lines: z.int().min(1).max(1500).default(50) },
      async execute(args) {
        const { readLog, hasOrphanedLog } = await view()
        const jobID = hasOrphanedLog(env, args.id) ? args.id : await find(args.id)
        return (await readLog(env, jobID, args.lines, OUTPUT_BYTES)) || "The log is empty."
      },
    }),
  }
}

/** An unattended run can only look at jobs, and Windows can have none. */
export function schedulerTools(
  project: Project,
  host: HostContext,
  platform: string = process.platform,
): ReturnType<typeof briefTools> {
  const all = platform === "win32" ? [] : Object.entries(allTools(project, host))
  const usable = all.filter(([name]) => !host.run.unattended || ["list_jobs", "get_job", "job_logs"].includes(name))
  return briefTools(Object.fromEntries(usable), OUTLINES)
}
