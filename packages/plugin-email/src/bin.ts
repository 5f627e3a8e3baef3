#!/usr/bin/env -S bun --no-env-file --config=/dev/null
// Without the flags above, Bun would read the current project's .env and run the preloads in its bunfig.toml.
import { runCli } from "@agent-perks/system/cli"
import { command } from "./cli.ts"

await runCli(() => command().name("perks-email").parseAsync())
