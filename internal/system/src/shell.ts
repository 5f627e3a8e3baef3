/** The arguments for `runProcess` that run a command line, as its author wrote it, in the system's shell. */
export function shellArgv(command: string): [string, ...string[]] {
  return process.platform === "win32"
    ? ["powershell.exe", "-NoProfile", "-Command", command]
    : ["/bin/sh", "-c", command]
}

/** Text as one word of a POSIX shell. It adds no backslash, which crontab would treat specially. */
export const shellWord = (text: string): string => `'${text.replaceAll("'", `'"'"'`)}'`
