import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { type Perk, type PerksConfig, readText } from "@agent-perks/config"
import { dig, findProgram, folders, runProcess } from "@agent-perks/system"
import { discoverPlugins } from "../messages/discover.ts"
import { listPerks } from "./state.ts"

export interface Recommendation {
  name: Perk
  reason: string
}

const SECRET_FILE =
  /^\.env(?!.*\.(?:example|sample|template)$)(?:rc|\..+)?$|\.(?:pem|key|p12|tfvars)$|^(?:secrets?|credentials)\./i
const TEST_FILE = /^(?:tests?|spec|pytest\.ini|Cargo\.toml|go\.mod)$/
const FORGE = /[@/]([\w.-]*(?:github|gitlab|gitea|forgejo|codeberg)[\w.-]*)(?::\d+)?[:/][^@\s]*$/im

const namesIn = (folder: string): string[] =>
  statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder).sort() : []

/** Only the host is taken, since a remote's address may hold a token. */
async function forgeOf({ directory, env }: PerksConfig): Promise<string | undefined> {
  const argv = ["git", "config", "--get-regexp", "^remote\\..*\\.url$"] as const
  const remotes = await runProcess(argv, { cwd: directory, env, timeoutMs: 5000 }).catch(() => undefined)
  return FORGE.exec(remotes?.stdout ?? "")?.[1]
}

/** The perks that are off although something here calls for them. It reads names of files, never a secret. */
export async function recommendPerks(config: PerksConfig): Promise<Recommendation[]> {
  const { directory, worktree, env } = config
  const root = worktree === "/" ? directory : worktree
  const files = [...new Set([root, directory].flatMap(namesIn))]
  const secrets = files.filter((name) => SECRET_FILE.test(name))
  const tests = /"test"\s*:/.test(readText(join(root, "package.json"), true) ?? "")
    ? "a test script in package.json"
    : files.find((name) => TEST_FILE.test(name))
  const workflows = join(root, ".github", "workflows")
  const timed = namesIn(workflows).find(
    (name) => /\.ya?ml$/.test(name) && /^\s*-\s*cron:/m.test(readText(join(workflows, name), true) ?? ""),
  )
  const manifests = join(root, ".tfcode", "plugin")
  const manifest = namesIn(manifests).find((name) => existsSync(join(manifests, name, "plugin.json")))
  const forge = await forgeOf(config)
  const notifier = ["notify-send", "osascript"].find((name) => findProgram(name, env))
  const mail = Object.keys(env).find((name) => /^SMTP_(?:URL|HOST)$/.test(name) && env[name])
  const messagePlugin = discoverPlugins(env).found[0]?.name
  const aws = existsSync(join(folders(env).home, ".aws", "credentials"))

  const reasons: Partial<Record<Perk, string | false>> = {
    vibeguard:
      secrets.length > 0
        ? `the project holds ${secrets.slice(0, 3).join(", ")}, whose secrets would reach the model when read`
        : aws && "this machine holds ~/.aws/credentials, which a shell command could print",
    goal: tests && `the project has tests (${tests}), which can prove that a goal is reached`,
    scheduler: timed && `.github/workflows/${timed} runs on a timer, so there is recurring work here`,
    gateway: forge && `a remote is on ${forge}, whose webhooks could start the agent`,
    email: mail && `${mail} is set, so there is a mail server to send reports through`,
    notifications: notifier && `${notifier} is installed, so this desktop can tell you when the agent needs you`,
    plugins: manifest && `the manifest .tfcode/plugin/${manifest} does nothing while this perk is off`,
    tinyagi: messagePlugin && `the message plugin ${messagePlugin} is installed`,
  }
  return listPerks(config).flatMap(({ name, enabled }) => {
    const configured = config.layers.findLast(({ data }) => dig(data, [name]) !== undefined)
    const reason = reasons[name] || (configured && `${configured.source} has settings for it, which are unused`)
    return enabled || !reason ? [] : [{ name, reason }]
  })
}

export function describeRecommendations(recommendations: Recommendation[]): string {
  const lines = recommendations.map(({ name, reason }) => `○ ${name}: ${reason}`)
  return lines.join("\n") || "Nothing in this project or on this machine calls for a perk that is off."
}
