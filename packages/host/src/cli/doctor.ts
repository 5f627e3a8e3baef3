import type { Finding } from "@agent-perks/config"
import { print } from "@agent-perks/system/cli"
import { Command } from "commander"
import { diagnose } from "../doctor.ts"

const MARKS: Record<Finding["level"], string> = { ok: "✓", warning: "!", error: "✗" }

const toLines = ({ level, message, fix }: Finding): string =>
  `${MARKS[level]} ${message.replaceAll("\n", "\n  ")}${fix ? `\n  → ${fix}` : ""}`

export function command(): Command {
  return new Command()
    .description(
      "Checks OpenCode and your settings, starts your plugins, and proves the guards in a trial run that costs nothing.",
    )
    .option("--quick", "leave out the trial run")
    .option("--json", "print JSON")
    .action(async ({ json, quick }: { json?: boolean; quick?: boolean }) => {
      // What plugins print must not end up inside the JSON.
      console.log = console.info = console.debug = console.error
      const findings = await diagnose(process.cwd(), quick)
      const ok = findings.every(({ level }) => level !== "error")
      print({ ok, findings }, json, () => findings.map(toLines).join("\n"))
      if (!ok) process.exitCode = 1
    })
}
