import { existsSync } from "node:fs"
import { join } from "node:path"
import type { Checks, Finding } from "@agent-perks/config"
import { projectRoot, type Recommend } from "@agent-perks/config"
import { folders, listFolder } from "@agent-perks/system"
import { loadSettings } from "./load-settings.ts"
import { loadKey, stateFolder } from "./mapping/state.ts"

export const checks: Checks = async (config, options) => {
  const { settings, file } = loadSettings(config, options)
  const source = file ?? "no vibeguard.config.json"
  if (!settings.enabled)
    return [
      { level: "warning", message: `VibeGuard hides nothing: "enabled" is false (${source})`, fix: "Remove that key." },
    ]

  const { credentials, builtin, keywords, regex } = settings.patterns
  const hidden = [
    ...(credentials ? ["credentials"] : []),
    ...(builtin ?? ["personal data"]),
    `${keywords.length} keywords`,
    `${regex.length} regexes`,
  ]
  const findings: Finding[] = [{ level: "ok", message: `VibeGuard hides ${hidden.join(", ")} (${source})` }]
  const warn = (message: string, fix?: string): void => void findings.push({ level: "warning", message, fix })
  await loadKey(stateFolder(config.env), warn)
  if (!credentials) warn("VibeGuard lets credentials through to the model", "Remove patterns.credentials.")
  if (config.layers.some(({ data }) => JSON.stringify(data.plugin ?? "").includes('"opencode-vibeguard')))
    warn(
      "opencode-vibeguard is listed too, and the two plugins do not recognise each other's placeholders",
      'Remove it from "plugin".',
    )
  return findings
}

const SECRET_FILE =
  /^\.env(?!.*\.(?:example|sample|template)$)(?:rc|\..+)?$|\.(?:pem|key|p12|tfvars)$|^(?:secrets?|credentials)\./i

/** This reads the names of files, and opens none of them. */
export const recommend: Recommend = async (config) => {
  const secrets = [...new Set([projectRoot(config), config.directory].flatMap(listFolder))].filter((name) =>
    SECRET_FILE.test(name),
  )
  if (secrets.length > 0)
    return `the project holds ${secrets.slice(0, 3).join(", ")}, whose secrets would reach the model when read`
  const aws = existsSync(join(folders(config.env).home, ".aws", "credentials"))
  return aws && "this machine holds ~/.aws/credentials, which a shell command could print"
}
