import { messageOf } from "./errors.ts"

/** Settles when all that has been printed has been written. A slow reader of a pipe can take a long time. */
let written: Promise<unknown> = Promise.resolve()

/** Prints `data` as JSON when `--json` was given, and otherwise as the text that `toText` returns. */
export function print<Data>(data: Data, json: boolean | undefined, toText: (data: Data) => string): void {
  const text = `${json ? JSON.stringify(data, null, 2) : toText(data)}\n`
  written = new Promise((done) => process.stdout.write(text, (error) => done(error && onOutputError(error))))
}

function onOutputError(error: NodeJS.ErrnoException): never {
  // A reader such as `head` may close the pipe early, which is no failure.
  if (error.code === "EPIPE") process.exit()
  process.stderr.write(`perks: Cannot write the output: ${error.message}\n`)
  process.exit(1)
}

/**
 * Runs a command-line program. A throw becomes one line on stderr and exit code 1. The process ends when `main` does,
 * whatever timers a plugin has left, so a command that serves must not resolve until it stops.
 */
export async function runCli(main: () => Promise<unknown>): Promise<never> {
  process.stdout.on("error", onOutputError)
  try {
    await main()
  } catch (error) {
    process.stderr.write(`perks: ${messageOf(error)}\n`)
    process.exitCode = 1
  }
  await written
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
  )
  process.exit()
}

function ignore(): void {}

/**
 * Aborts on the first Ctrl-C or termination signal. A second signal ends the process at once. Work that `outlivesTerminal` goes
 * on when its terminal is closed, and its progress is then no longer shown.
 */
export function stopSignal({ outlivesTerminal = false } = {}): AbortSignal {
  const control = new AbortController()
  const stop = (): void => control.abort()
  process.once("SIGINT", stop).once("SIGTERM", stop)
  if (outlivesTerminal) {
    process.off("SIGHUP", ignore).on("SIGHUP", ignore)
    process.stderr.off("error", ignore).on("error", ignore)
  } else process.once("SIGHUP", stop)
  return control.signal
}
