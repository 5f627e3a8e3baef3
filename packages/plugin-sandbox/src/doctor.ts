import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Checks, type Finding, type PerksConfig, projectRoot, type Recommend } from "@agent-perks/config"
import { folders, isWithin, makePrivateFolder, messageOf } from "@agent-perks/system"
import { missingRequirement, StartError } from "./requirements.ts"
import { runInSandbox } from "./run.ts"
import { settingsSchema } from "./settings.ts"

function checkContainer({ env }: PerksConfig): Finding {
  const isInside =
    env.container || env.KUBERNETES_SERVICE_HOST || ["/.dockerenv", "/run/.containerenv"].some(existsSync)
  if (isInside) return { level: "ok", message: "The container is the sandbox, so Perks confines nothing itself" }
  const message = 'sandbox.mode is "container", but this does not look like one, and Perks confines nothing'
  return { level: "warning", message, fix: "Remove sandbox.mode, unless this machine is a throwaway." }
}

/**
 * Whether namespaces can be made shows only by making one, so this runs a command. As in a run, the command works in a folder among
 * our hidden data, which stands for a clone of the project.
 */
async function trial(config: PerksConfig): Promise<Finding> {
  const { data } = folders(config.env)
  makePrivateFolder(data)
  const clone = mkdtempSync(join(data, "sandbox-trial-"))
  const script = '[ -z "$PERKS_TRIAL_TOKEN" ] && [ -n "$SANDBOX_RUNTIME" ] && cat file >copy'
  const env = { ...config.env, PERKS_TRIAL_TOKEN: "canary" }
  const checkout = config.worktree === "/" || isWithin(data, config.worktree) ? undefined : projectRoot(config)
  try {
    writeFileSync(join(clone, "file"), "")
    const inClone = { ...config, directory: clone, worktree: clone }
    const options = { cwd: clone, checkout, env, timeoutMs: 60_000 }
    const { exitCode, stderr } = await runInSandbox(inClone, ["/bin/sh", "-c", script], options)
    if (exitCode !== 0)
      return { level: "error", message: `A trial command was not confined as it should be. ${stderr}`.trim() }
    return { level: "ok", message: "In the sandbox, a trial command runs, and sees neither a hidden file nor a token" }
  } catch (error) {
    if (!(error instanceof StartError)) return { level: "error", message: messageOf(error) }
    return {
      level: "error",
      message: `The sandbox cannot start, so commands are refused: ${error.problem}`,
      fix: error.fix,
    }
  } finally {
    rmSync(clone, { recursive: true, force: true })
  }
}

export const checks: Checks = async (config, options) => {
  if (config.section("sandbox", settingsSchema, options).mode === "container") return [checkContainer(config)]
  const isSet = (key: string): boolean => Boolean(config.origin([key])?.data[key])
  const outside = Object.entries({ lsp: "Language servers", mcp: "MCP servers" }).filter(([key]) => isSet(key))
  return [
    await trial(config),
    ...outside.map(
      ([key, name]): Finding => ({
        level: "warning",
        message: `${name} run outside the sandbox, and may run or read what the agent points them at`,
        fix: `Switch off in "${key}" those that you would not trust with that.`,
      }),
    ),
  ]
}

export const recommend: Recommend = async ({ env }) =>
  !missingRequirement(env) && existsSync(`${folders(env).home}/.ssh`) && "the agent's shell can read ~/.ssh"
