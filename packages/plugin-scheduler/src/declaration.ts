import type { Declaration } from "@agent-perks/config"

const SAVES_JOB = {
  storesText:
    "Name the file or the variable that holds it instead; the job's env argument saves a variable for its runs.",
  promptArgument: "prompt",
}

export const declaration: Declaration = {
  perk: "scheduler",
  module: "@agent-perks/plugin-scheduler",
  description: "Runs jobs and routines on a cron schedule",
  tokens: { attended: 700, unattended: 130 },
  loadOrder: 60,
  tools: {
    schedule_job: SAVES_JOB,
    create_routine: SAVES_JOB,
    update_job: SAVES_JOB,
    test_routine: {},
    list_jobs: {},
    get_job: {},
    delete_job: {},
    run_job: {},
    job_logs: {},
  },
  markers: [String.raw`<notes>[\s\S]*?</notes>`, String.raw`\b(?:ROUTINE_OK|JOB_FAILED:?)`],
  hasUninstall: true,
  hasPanel: true,
  hasStatus: true,
  cli: { name: "scheduler", summary: "add, inspect and run scheduled jobs" },
}
