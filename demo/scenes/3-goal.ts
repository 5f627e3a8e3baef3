import { commitAll, heading, perks, sampleProject, say } from "../stage.ts"

export default async function goal(): Promise<void> {
  await using project = await sampleProject({
    VERSION: "1.0\n",
    "tfcode.json": {
      perks: { goal: true, notifications: true },
      goal: { cooldown_ms: 0 },
      notifications: { desktop: false, terminal: false, command: 'echo "$PERKS_ALERT_BODY" >> ~/phone' },
    },
  })
  await commitAll(project)
  const prompt = '/goal Raise the version to 2.0 --check "grep -x 2.0 VERSION"'
  const raise = { tool: "bash", args: { command: "echo 2.0 > VERSION" } }
  project.model.script("That is done. [goal:complete]", raise, "Now it is. [goal:complete]")

  heading("perks run: a goal's check refuses a false claim, and the change comes back as a branch")
  say("you run", `perks run '${prompt}'`)
  const { stderr, exitCode } = await perks(project, "run", prompt)
  say("it shows", stderr)
  say("your VERSION", project.read("VERSION"))
  say("exit code", String(exitCode))
  say("the alert", project.read("~/phone"))
}
