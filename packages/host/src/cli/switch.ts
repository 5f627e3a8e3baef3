import { print } from "@agent-perks/core/cli"
import { PERKS } from "@agent-perks/core/config"
import { Command } from "commander"
import { describeSwitched, switchPerks } from "../perks/switch.ts"

/** `perks enable` and `perks disable`. They exit 1 when a stronger source overrides what they wrote. */
export function switchCommand(on: boolean): Command {
  return new Command()
    .argument("<name...>", PERKS.join(", "))
    .option("--json", "print JSON")
    .action(async (names: string[], { json }: { json?: boolean }) => {
      const switched = await switchPerks({ directory: process.cwd() }, names, on)
      print(switched, json, describeSwitched)
      if (switched.some(({ overridden }) => overridden)) process.exitCode = 1
    })
}
