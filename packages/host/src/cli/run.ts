import { readFileSync } from "node:fs"
import { Command } from "commander"
import { attend, EXIT_HELP, type RunFlags, withRunFlags } from "./attend.ts"

const HELP = `
Examples:
  perks run "Summarise this week's commits"
  perks run '/goal Make the tests pass --check "npm test" --max-cost 2' --detach
  perks run "Update the dependencies" --allow 'npm install *'

${EXIT_HELP}`

function run(words: string[], flags: RunFlags & { session?: string; data?: string; inPlace?: boolean }): Promise<void> {
  // A detached process gets the data on stdin, since a name such as /dev/fd/63 would mean nothing there.
  const data = flags.data && readFileSync(flags.data === "-" || flags.detachedAs ? 0 : flags.data, "utf8")
  const outside = data === undefined ? [] : [{ label: "input for the task", text: data }]
  return attend(
    {
      directory: process.cwd(),
      prompt: words.join(" "),
      outside,
      sessionID: flags.session,
      place: flags.inPlace ? "in-place" : undefined,
    },
    flags,
    data,
  )
}

export function command(): Command {
  const command = new Command()
    .argument("<prompt...>", "a prompt, or a command such as /goal or /loop, in quotes with its flags")
    .option("--session <id>", "go on in this session")
    .option("--in-place", "work in this checkout itself, and not in a clone of it")
    .option("--data <file>", "add a file, or - for stdin, as data that is never read as a command")
  return withRunFlags(command)
    .showHelpAfterError("A goal's own flags go inside the quotes: perks run '/goal … --max-turns 5'")
    .addHelpText("after", HELP)
    .action(run)
}
