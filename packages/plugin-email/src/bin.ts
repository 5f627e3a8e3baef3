#!/usr/bin/env -S bun --no-env-file --config=/dev/null
// Without those flags, Bun would read the .env of whatever project we are run in, and run its bunfig.toml's preloads.
import { runCli } from "@agent-perks/system/cli"
import { command } from "./cli.ts"

await runCli(() => command().name("perks-email").parseAsync())
