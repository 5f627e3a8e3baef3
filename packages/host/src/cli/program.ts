import { Command } from "commander"
import manifest from "../../package.json" with { type: "json" }
import { COMMANDS } from "./commands.ts"

/** The commands that a person runs to look after the config. */
const REPAIRING = new Set(["list", "enable", "disable", "doctor"])

async function repair(): Promise<void> {
  const [{ runContext }, { loadConfig }, { repairListings }] = await Promise.all([
    import("@agent-perks/builtin"),
    import("@agent-perks/config"),
    import("../listing.ts"),
  ])
  if (runContext(process.env).unattended) return
  // The command itself reports a config that cannot be read.
  const config = await loadConfig({ directory: process.cwd() }).catch(() => undefined)
  for (const message of config ? repairListings(config) : []) console.error(message)
}

/** The `perks` command. Only the subcommand that `args` names is imported; the others are there for the help text. */
export async function createProgram(args: readonly string[]): Promise<Command> {
  const asksVersion = args.includes("--version") || args.includes("-V")
  const program = new Command("perks")
    .description("Plugins that let a coding agent work unattended")
    .version(asksVersion ? (await import("./version.ts")).describeVersion(manifest.version) : manifest.version)
    .enablePositionalOptions()
  const wanted = args[0] === "help" ? args[1] : args[0]
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = name === wanted ? (await load()).command() : new Command()
    program.addCommand(
      command
        .name(name)
        .summary(summary)
        .description(command.description() || summary),
    )
  }
  if (REPAIRING.has(wanted ?? "")) program.hook("preAction", repair)
  return program
}
