import { existsSync, mkdtempSync, rmSync } from "node:fs"
import { join } from "node:path"
import { type Checks, type Finding, type PerksConfig, projectRoot, type Recommend } from "@agent-perks/config"
import { folders, gitIn, isWithin, makePrivateFolder, messageOf } from "@agent-perks/system"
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

/** Clones the project as a run does, among our hidden data and on the checkout's objects, but with none of its files. */
async function cloneInto(folder: string, config: PerksConfig): Promise<string | undefined> {
  const checkout = projectRoot(config)
  if (config.worktree === "/" || isWithin(folder, checkout)) return undefined
  const git = gitIn(checkout, config.env)
  // Before the first commit, runs work in place.
  if (!(await git(["rev-parse", "--verify", "--quiet", "HEAD"], { accept: [1] }))) return undefined
  await git(["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", checkout, folder])
  return checkout
}

/** Whether namespaces can be made shows only by making one, so this runs a command. */
async function trial(config: PerksConfig): Promise<Finding> {
  const { data } = folders(config.env)
  makePrivateFolder(data)
  const clone = mkdtempSync(join(data, "sandbox-trial-"))
  const env = { ...config.env, PERKS_TRIAL_TOKEN: "canary" }
  try {
    const checkout = await cloneInto(clone, config)
    const steps = ['[ -z "$PERKS_TRIAL_TOKEN" ]', '[ -n "$SANDBOX_RUNTIME" ]', "echo > file"]
    if (checkout) steps.push("git cat-file -e 'HEAD^{tree}'", "git hash-object -w file")
    const inClone = { ...config, directory: clone, worktree: clone }
    const options = { cwd: clone, checkout, env, timeoutMs: 60_000 }
    const { exitCode, stderr } = await runInSandbox(inClone, ["/bin/sh", "-c", steps.join(" && ")], options)
    if (exitCode !== 0)
      return { level: "error", message: `A trial command in the sandbox failed, or was not confined. ${stderr}`.trim() }
    const where = checkout ? " in a clone of this project" : ""
    return {
      level: "ok",
      message: `In the sandbox, a trial command runs${where}, and sees neither a hidden file nor a token`,
    }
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
