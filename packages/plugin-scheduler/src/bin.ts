#!/usr/bin/env -S bun --no-env-file --config=/dev/null
// Without those flags, Bun would read the .env of whatever project we are run in, and run its bunfig.toml's preloads.
import { runCli } from "@agent-perks/system/cli"

const [name, id = "-", ...rest] = process.argv.slice(2)

await runCli(async () => {
  // `launcherProblem` sends "probe" to check that the launcher can find a runtime and this file.
  if (name === "probe") return
  // Timers call "tick" all day, so it avoids loading commander and the other commands.
  if (name === "tick" && /^[0-9a-f]{10}$/.test(id) && rest.length === 0)
    return (await import("./tick-command.ts")).tickCommand(process.env, id, "slot")
  return (await import("./cli.ts")).command().name("perks-scheduler").parseAsync()
})
