import type { Command } from "commander"

interface Subcommand {
  summary: string
  load(): Promise<{ command(): Command }>
}

export const COMMANDS: Record<string, Subcommand> = {
  init: { summary: "add the hub to your OpenCode config", load: () => import("./init.ts") },
  list: { summary: "show what would load, in order, and from where", load: () => import("./list.ts") },
  doctor: { summary: "find what is wrong, and say how to mend it", load: () => import("./doctor.ts") },
}
