import { heading, perks, sampleProject, say } from "../stage.ts"

export default async function scheduler(): Promise<void> {
  // With this backend and no daemon, no timer is set and nothing fires by itself.
  await using project = await sampleProject({
    "tfcode.json": { perks: { scheduler: true }, scheduler: { backend: "daemon" } },
    "app.log": "started\n",
  })
  async function scheduler(...args: string[]): Promise<void> {
    say("you run", `perks scheduler ${args.map((arg) => (arg.includes(" ") ? `"${arg}"` : arg)).join(" ")}`)
    const { stdout } = await perks(project, "scheduler", ...args)
    say("it shows", stdout)
  }

  heading("Scheduler: a routine says whether it can fire, and calls the model only when there is work")
  await scheduler(
    "add",
    "--name",
    "errors",
    "--cron",
    "0 9 * * 1-5",
    "--gate",
    "grep ERROR app.log",
    "--prompt",
    "Triage it",
  )
  await scheduler("run", "errors")
  say("model calls", String(project.model.requests.length))

  project.write({ "app.log": "started\nERROR disk full\n" })
  project.model.script("The disk is full, so uploads fail.")
  say("app.log gains", "ERROR disk full")
  await scheduler("run", "errors")
  say("model calls", String(project.model.requests.length))
}
