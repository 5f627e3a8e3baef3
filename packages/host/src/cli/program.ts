import { Command } from "commander"
import manifest from "../../package.json" with { type: "json" }
import { COMMANDS } from "./commands.ts"

/** The `perks` command. Only the subcommand that `args` names is imported; the others are there for the help text. */
export async function createProgram(args: readonly string[]): Promise<Command> {
  const program = new Command("perks")
    .description("Plugins that let a coding agent work unattended")
    .version(manifest.version)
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
  return program
}
