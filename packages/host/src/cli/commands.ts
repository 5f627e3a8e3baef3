import { BUILTINS } from "@agent-perks/config/catalog"
import type { Command } from "commander"

interface Subcommand {
  summary: string
  load(): Promise<{ command(): Command }>
}

const switching = (on: boolean) => async (): ReturnType<Subcommand["load"]> => {
  const { switchCommand } = await import("./switch.ts")
  return { command: () => switchCommand(on) }
}

export const COMMANDS: Record<string, Subcommand> = {
  init: { summary: "add the hub to your OpenCode config", load: () => import("./init.ts") },
  list: { summary: "show what would load, in order, and from where", load: () => import("./list.ts") },
  enable: { summary: "switch perks on", load: switching(true) },
  disable: { summary: "switch perks off", load: switching(false) },
  doctor: { summary: "find what is wrong, and say how to fix it", load: () => import("./doctor.ts") },
  run: { summary: "run a prompt, goal or loop unattended, to its real end", load: () => import("./run.ts") },
  backlog: {
    summary: "work through a list, into one branch that passes your check",
    load: () => import("./backlog.ts"),
  },
  ps: { summary: "show what is running or waiting, and today's spending", load: () => import("./ps.ts") },
  watch: { summary: "follow a run", load: () => import("./watch.ts") },
  show: { summary: "show all that is known of a run", load: () => import("./show.ts") },
  stop: { summary: "stop a run, or all of them", load: () => import("./stop.ts") },
  reply: { summary: "answer a run that needs you, and carry it on", load: () => import("./reply.ts") },
  resume: { summary: "try a run that has failed again, or all of them", load: () => import("./resume.ts") },
  diff: { summary: "show what a run has changed", load: () => import("./diff.ts") },
  keep: { summary: "apply or commit the changes of runs in your checkout", load: () => import("./keep.ts") },
  discard: { summary: "drop a run's change", load: () => import("./discard.ts") },
  rebase: { summary: "move a run's change onto your checkout as it is now", load: () => import("./rebase.ts") },
  undo: { summary: "take back a keep, a discard or a dismissal", load: () => import("./undo.ts") },
  report: { summary: "show what ended while you were away, and what needs you", load: () => import("./report.ts") },
  ui: { summary: "see and handle your runs on a page in the browser", load: () => import("./ui.ts") },
  dismiss: { summary: "clear an entry from the report", load: () => import("./dismiss.ts") },
  ...Object.fromEntries(
    BUILTINS.flatMap(({ cli, module }) =>
      cli ? [[cli.name, { summary: cli.summary, load: () => import(`${module}/cli`) }]] : [],
    ),
  ),
  uninstall: { summary: "remove Perks from OpenCode's configs, and its timers", load: () => import("./uninstall.ts") },
  serve: { summary: "serve the HTTP API for perks and manifests", load: () => import("./serve.ts") },
}
