import { workspaceSettings } from "@agent-perks/builtin"
import type { Row } from "@agent-perks/ledger"
import type { Env } from "@agent-perks/system"
import type { RunCheck } from "@agent-perks/workspace/changes"
import { loadRunConfig } from "./admit.ts"
import { confinedEnvOf } from "./prepare.ts"
import type { CarryOver } from "./types.ts"

export { changedGuard } from "./prepare.ts"

/** A check runs the agent's code, so it has the guards that the run had. */
export async function guardsOf({ directory, details }: Row, env: Env): Promise<Omit<RunCheck, "command">> {
  const { starter = { kind: "run", name: "perks keep" } } = details
  const { confinedEnv = [], place }: CarryOver = details.carryOver ?? {}
  const config = await loadRunConfig({ env, starter }, directory)
  const confined = confinedEnvOf({ env: config.env, confinedEnv: Object.fromEntries(confinedEnv) })
  const key = JSON.stringify([directory, starter.kind, confinedEnv, place])
  return { key, env, config: { ...config, env: confined }, clean: place === "clean-clone" }
}

/** The check of a run that has ended, or else its project's. */
export async function checkOf(row: Row, env: Env): Promise<RunCheck | undefined> {
  const guards = await guardsOf(row, env)
  const command = row.details.check ?? row.details.task?.check ?? (await workspaceSettings(guards.config)).check
  return command ? { ...guards, command, key: guards.key + command } : undefined
}
