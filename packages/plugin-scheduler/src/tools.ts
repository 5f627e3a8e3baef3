import type { Consent } from "@agent-perks/builtin"
import { type ToolContext, type ToolDefinition, tool } from "@agent-perks/core"
import { z } from "zod"
import { approvalsFor } from "./approval.ts"
import { fields, gateSchema } from "./job.ts"
import { launch, writeLauncher } from "./launcher.ts"
import type { Changes, Project } from "./manage.ts"
import { policySchema } from "./settings.ts"
import { findInProject, readJob } from "./store.ts"

/** OpenCode cuts a tool's output at 50 KB, and keeps the start. */
const OUTPUT_BYTES = 40_000

// These bring the cron library, which a session that schedules nothing does not need.
const manage = (): Promise<typeof import("./manage.ts")> => import("./manage.ts")
const view = (): Promise<typeof import("./view.ts")> => import("./view.ts")

const json = (data: object): string => JSON.stringify(data, null, 1)
const optional = z.object(fields).partial().shape
const id = z.string().describe("The job's id, or its name.")
const policy = policySchema.partial().optional()
const { name, timezone, agent, model, session, env, once } = optional
const common = {
  cron: fields.cron,
  timeout: fields.timeout.default(300),
  name,
  timezone,
  agent,
  model,
  session,
  env,
  once,
  policy,
}
const TELL =
  "Tell the user the meaning, the next runs and every problem in the result. If can_fire is false, it will not run."

export function schedulerTools(project: Project, consent: Consent): Record<string, ToolDefinition> {
  const { directory, settings } = project
  const find = (reference: string): string => findInProject(directory, reference)
  async function attended({ sessionID }: ToolContext): ReturnType<typeof manage> {
    const module = await manage()
    module.refuseUnattended(directory, sessionID)
    return module
  }

  async function create(changes: Changes, context: ToolContext, confirm = false): Promise<string> {
    const { define, createJob } = await attended(context)
    const definition = define(settings, changes)
    for (const what of approvalsFor(definition, settings, undefined, confirm)) await consent.ask(context, what)
    return json(await createJob(project, definition))
  }

  return {
    schedule_job: tool({
      description: `Schedules a prompt to run unattended in this project on a cron schedule, even while OpenCode is closed. ${TELL}`,
      args: { ...common, prompt: fields.prompt, kind: fields.kind.default("job") },
      execute: (args, context) => create(args, context),
    }),
    create_routine: tool({
      description: `Schedules a routine: on each tick a gate decides, with no model, whether there is work, and only then is the agent woken. The user is asked to confirm the checklist and the gate. ${TELL}`,
      args: {
        ...common,
        checklist: optional.checklist,
        prompt: optional.prompt,
        gate: gateSchema.partial().optional(),
      },
      execute: (args, context) => create({ ...args, kind: "routine" }, context, true),
    }),
    test_routine: tool({
      description:
        "Runs a routine now without its gate, and waits for the result. Its notes and cursor stay as they are.",
      args: { id },
      async execute(args, context) {
        await attended(context)
        const { tick } = await import("./tick/tick.ts")
        const { outcome, reason, text, sessionID, cost } =
          (await tick(find(args.id), { trigger: "test", signal: context.abort })) ?? {}
        return json({ outcome, reason, reply: text, sessionID, cost })
      },
    }),
    list_jobs: tool({
      description: "Lists this project's jobs and routines, with their status, next run and last outcome.",
      args: { offset: z.int().min(0).default(0), limit: z.int().min(1).max(150).default(100) },
      async execute(page) {
        const { total, jobs, unreadable } = await (await view()).listJobs(directory, page)
        const next_offset = page.offset + page.limit < total ? page.offset + page.limit : undefined
        return JSON.stringify({ total, next_offset, unreadable, jobs: jobs.map(({ directory: _, ...row }) => row) })
      },
    }),
    get_job: tool({
      description: "Shows a job or routine: its settings, next runs, recent outcomes, and whether it can fire.",
      args: { id },
      execute: async (args) => json(await (await view()).viewJob(readJob(find(args.id)))),
    }),
    update_job: tool({
      description: `Changes a job or routine. What is left out stays as it is; null removes a part of the gate, the agent or the model. ${TELL}`,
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
        const { define, updateJob } = await attended(context)
        const old = readJob(find(reference))
        for (const what of approvalsFor(define(settings, changes, old), settings, old)) await consent.ask(context, what)
        return json(await updateJob(project, old.id, changes))
      },
    }),
    delete_job: tool({
      description: "Deletes a job or routine, and removes it from the system's scheduler. Its log stays.",
      args: { id },
      async execute(args, context) {
        const { deleteJob } = await attended(context)
        const found = find(args.id)
        await deleteJob(project, found)
        return json({ id: found, deleted: true })
      },
    }),
    run_job: tool({
      description: "Starts a job now, in the background, and does not wait for it. A routine's gate still decides.",
      args: { id },
      async execute(args, context) {
        await attended(context)
        const { settle } = await import("./tick/tick.ts")
        const job = await settle(readJob(find(args.id)))
        if (job.state.running) throw new Error(`Job ${job.id} is already running, since ${job.state.running.since}.`)
        writeLauncher()
        const broken = await (await view()).launcherFault()
        if (broken) throw new Error(broken)
        launch("run", job.id).unref()
        return json({
          id: job.id,
          started: true,
          note: "It has not ended yet. get_job and job_logs will show how it does.",
        })
      },
    }),
    job_logs: tool({
      description: "Reads the last lines of a job's log. The log of a deleted job is still found by its id.",
      args: { id, lines: z.int().min(1).max(1500).default(50) },
      async execute(args) {
        const { readLog, leftLog } = await view()
        return (
          (await readLog(leftLog(args.id) ? args.id : find(args.id), args.lines, OUTPUT_BYTES)) || "The log is empty."
        )
      },
    }),
  }
}
