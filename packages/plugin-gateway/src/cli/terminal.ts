import { loadConfig } from "@agent-perks/config"
import { listedOptions, loadSetup, type Setup } from "../config/load.ts"
import type { Log } from "../job.ts"

/** A stranger's text must not steer the terminal. */
export const printable = (text: string): string => text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\uFFFD")

/** Further lines are indented, so that none can pass for an entry of its own. */
export const logToTerminal: Log = (level, message) => {
  const line = `${new Date().toISOString()} ${printable(message).replaceAll("\n", "\n  ")}\n`
  process[level === "info" ? "stdout" : "stderr"].write(line)
}

export async function setupHere(): Promise<Setup> {
  const config = await loadConfig({ directory: process.cwd() })
  return loadSetup(config, listedOptions(config))
}
