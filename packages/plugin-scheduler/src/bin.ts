#!/usr/bin/env -S bun --no-env-file --config=/dev/null
// Without those flags, Bun would read the .env of whatever project we are run in, and run its bunfig.toml's preloads.
import { runCli } from "@agent-perks/system/cli"

const [name, id = "-", ...rest] = process.argv.slice(2)

await runCli(async () => {
  // The launcher is asked this to show that it finds a runtime and this file.
  if (name === "probe") return
  // The system calls this all day, so it does without the other commands and their parser.
  if (name === "tick" && /^[0-9a-f]{10}$/.test(id) && rest.length === 0)
    return (await import("./wake.ts")).wake(id, "slot")
  return (await import("./cli.ts")).command().name("perks-scheduler").parseAsync()
})
