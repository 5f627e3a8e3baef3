import { hubListing, loadConfig, PERKS } from "@agent-perks/config"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { describeSwitched, switchPerks } from "../perks/switch.ts"

/** `perks enable` and `perks disable`. They exit 1 when a stronger source overrides what they wrote. */
export function switchCommand(on: boolean): Command {
  return new Command()
    .argument("<name...>", PERKS.join(", "))
    .option("--json", "print JSON")
    .action(async (names: string[], { json }: { json?: boolean }) => {
      const place = { directory: process.cwd() }
      const switched = await switchPerks(place, names, on)
      const needsHub = on && !hubListing(await loadConfig(place))
      const advice = needsHub ? "\nOpenCode does not load the hub here yet. Run: perks init" : ""
      print(switched, json, () => describeSwitched(switched) + advice)
      if (switched.some(({ overridden }) => overridden)) process.exitCode = 1
    })
}
