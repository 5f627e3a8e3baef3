import { messageOf } from "./errors.ts"

/** Prints `data` as JSON when `--json` was given, and otherwise as the text that `toText` returns. */
export function print<Data>(data: Data, json: boolean | undefined, toText: (data: Data) => string): void {
  process.stdout.write(`${json ? JSON.stringify(data, null, 2) : toText(data)}\n`)
}

/**
 * Runs a command-line program. A throw becomes one line on stderr and exit code 1. The process ends when `main` does,
 * whatever timers a plugin has left, so a command that serves must not resolve until it stops.
 */
export async function runCli(main: () => Promise<unknown>): Promise<never> {
  // A reader such as `head` may close the pipe early.
  process.stdout.on("error", () => process.exit())
  try {
    await main()
  } catch (error) {
    process.stderr.write(`perks: ${messageOf(error)}\n`)
    process.exitCode = 1
  }
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
  )
  process.exit()
}

/** Aborts on the first Ctrl-C or termination signal. A second signal ends the process at once. */
export function stopSignal(): AbortSignal {
  const control = new AbortController()
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => control.abort())
  return control.signal
}
