// One published plugin with one use of it, and what the uses share. A use returns what a user would see of it.

import { globSync } from "node:fs"
import type { OpenCode, Reply, SandboxOptions, Turn } from "@agent-perks/testkit"

export interface Surroundings {
  /** The folder in which the plugins are installed. */
  installed: string
  /** A loopback server that stands in for the plugins' services, and the bodies that it has received. */
  service: { url: string; received: string[] }
}

export interface Case {
  version: string
  setup?(around: Surroundings): SandboxOptions
  /** Set if OpenCode itself reads the files of `setup`, so that the run with no plugin must have them too. */
  ownControl?: boolean
  use(opencode: OpenCode, around: Surroundings): Promise<unknown>
}

export const bash = (command: string): Reply => ({ tool: "bash", args: { command, description: "run" } })
export const results = ({ calls, error }: Turn): unknown[] => [...calls.map((call) => call.output ?? call.error), error]
export const lastTexts = ({ requests }: Turn): string =>
  (requests.at(-1)?.messages ?? []).map(({ text }) => text).join("\n")

/** The text of the files that match, once it holds `wanted` or ten seconds have passed. */
export async function written(opencode: OpenCode, pattern: string, wanted: RegExp): Promise<string> {
  const read = (): string => globSync(pattern, { cwd: opencode.directory }).map(opencode.read).join("\n")
  for (let tries = 0; tries < 50 && !wanted.test(read()); tries++) await Bun.sleep(200)
  return read()
}
