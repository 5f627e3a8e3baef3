// The shell scripts that carry a command into the sandbox. Starting a sandbox for each command would cost several times as much,
// and would end every server with the command that started it.
//
// A command is a numbered set of files in the spool: `env`, whose creation claims the number, `args`, and these FIFOs.
//   in, out, err  its streams
//   end           its exit code, or a sentence that says why it has none
//   alive         held by the wrapper. A line means that the command has ended, and closing it without one kills the command.
//                 A second line means that no process holds the output any more, so the FIFOs can serve another command.
// The spool is read-only inside, where a FIFO can still be written to. So no command can plant a link that the wrapper would follow.

/// <reference path="./shell/text.d.ts" />

import { shellWord } from "@agent-perks/system"
import commandLoop from "./shell/command-loop.sh" with { type: "text" }
import git from "./shell/git.sh" with { type: "text" }
import landlock from "./shell/landlock.pl" with { type: "text" }
import mktemp from "./shell/mktemp.sh" with { type: "text" }
import prepare from "./shell/prepare.sh" with { type: "text" }
import queue from "./shell/queue.sh" with { type: "text" }
import wrapper from "./shell/wrapper.sh" with { type: "text" }

/** The FIFOs that are used again. `in` is not, since a process in the background could go on reading it. */
export const FIFOS = ["out", "err", "end", "alive"] as const

/** Set for a command whose process group has to end with it, as `runProcess` promises. */
export const ALONE_VARIABLE = "PERKS_SANDBOX_ALONE"

/** A program for `perl -e`. */
export const LANDLOCK: string = landlock

interface ScriptParameters {
  wrapper: Record<"spool" | "queue" | "shell" | "cat" | "mkfifo" | "withheld", string>
  commandLoop: Record<"spool" | "root" | "checkout" | "hidden" | "preload", string> & { variables: string[] }
  /** A relay is a port and a socat address, with a space between them. */
  prepare: Record<"folder" | "filter", string> & Record<"overlays" | "relays", string[]>
  queue: Record<string, never>
  git: Record<"git" | "settings", string>
  mktemp: Record<"mktemp", string>
}

const SOURCES: Record<keyof ScriptParameters, string> = { wrapper, commandLoop, prepare, queue, git, mktemp }

/** A script of `shell/`, with each parameter assigned to a variable `perks_<name>` after its first line. */
export function script<Name extends keyof ScriptParameters>(name: Name, parameters: ScriptParameters[Name]): string {
  const assignments = Object.entries<string | string[]>(parameters).map(
    ([key, value]) =>
      `perks_${key}=${Array.isArray(value) ? `(${value.map(shellWord).join(" ")})` : shellWord(value)}\n`,
  )
  return SOURCES[name].replace("\n", () => `\n${assignments.join("")}`)
}
