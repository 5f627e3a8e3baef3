#!/usr/bin/env bun
import { runCli } from "@agent-perks/core/cli"
import { createProgram } from "./cli/program.ts"

await runCli(async () => (await createProgram(process.argv.slice(2))).parseAsync())
