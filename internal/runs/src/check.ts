import { workspaceSettings } from "@agent-perks/builtin"
import type { Row } from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"
import type { RunCheck } from "@agent-perks/workspace/changes"
import { loadRunConfig } from "./admit.ts"
import { confinedEnvOf } from "./prepare.ts"
import type { CarryOver } from "./types.ts"

/** The check of a run that has ended, or else its project's. It runs the agent's code, so it has the guards that the run had. */
export async function checkOf({ directory, details }: Row, env: Env): Promise<RunCheck | undefined> {
  const { starter = { kind: "run", name: "perks keep" }, check, task } = details
  const { confinedEnv = [], place }: CarryOver = details.carryOver ?? {}
  const config = await loadRunConfig({ env, starter }, directory)
  const command = check ?? task?.check ?? (await workspaceSettings(config)).check
  if (!command) return undefined
  const confined = confinedEnvOf({ env: config.env, confinedEnv: Object.fromEntries(confinedEnv) })
  const key = JSON.stringify([directory, command, starter.kind, confinedEnv, place])
  return { key, command, env, config: { ...config, env: confined }, clean: place === "clean-clone" }
}
