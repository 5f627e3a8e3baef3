#!/usr/bin/env -S bun --no-env-file --config=/dev/null
// Without those flags, Bun would read the .env of whatever project we are run in, and run its bunfig.toml's preloads.
import { runCli } from "@agent-perks/system/cli"
import { createProgram } from "./cli/program.ts"

await runCli(async () => (await createProgram(process.argv.slice(2))).parseAsync())
