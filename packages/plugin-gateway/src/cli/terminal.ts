import { loadConfig } from "@agent-perks/config"
import { loadSetup, type Setup } from "../config/load.ts"
import { declaration } from "../declaration.ts"
import type { Log } from "../delivery.ts"

/** Replaces control characters, so that text from a webhook cannot send escape sequences to the terminal. */
export const printable = (text: string): string => text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\uFFFD")

/** Continuation lines are indented, so that text in a message cannot look like a separate log entry. */
export const logToTerminal: Log = (level, message) => {
  const line = `${new Date().toISOString()} ${printable(message).replaceAll("\n", "\n  ")}\n`
  process[level === "info" ? "stdout" : "stderr"].write(line)
}

export async function loadProjectSetup(): Promise<Setup> {
  const config = await loadConfig({ directory: process.cwd() })
  return loadSetup(config, config.builtin(declaration.perk).options)
}
