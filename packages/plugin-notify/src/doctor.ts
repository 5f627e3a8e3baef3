import type { Checks, Finding, Recommend } from "@agent-perks/config"
import { desktopCommands, overSsh, usesTerminal } from "@agent-perks/ledger/alerts"
import { findProgram } from "@agent-perks/system"
import { settingsSchema } from "./settings.ts"

export const checks: Checks = (config, options) => checksOn(process.platform, config, options)

export async function checksOn(platform: string, ...[config, options]: Parameters<Checks>): Promise<Finding[]> {
  const { env } = config
  const settings = config.section("notifications", settingsSchema, options)
  const wanted = settings.desktop === "auto" ? !overSsh(env) : settings.desktop
  const program = desktopCommands({ title: "", body: "", sound: false }, env, platform)[0]?.argv[0] ?? ""
  const desktop = wanted && findProgram(platform === "win32" ? "powershell" : program, env)
  const terminal = usesTerminal(settings, env, wanted ? Boolean(desktop) : undefined, platform)
  const { ntfy, webhook, command } = settings
  const channels = Object.entries({ desktop, terminal, ntfy, webhook, command }).flatMap(([name, on]) =>
    on ? name : [],
  )

  const findings: Finding[] = [
    {
      level: channels.length > 0 ? "ok" : "warning",
      message: `Notifications go to: ${channels.join(", ") || "nowhere"}`,
    },
  ]
  if (desktop && platform === "darwin")
    findings.push({
      level: "ok",
      message: "macOS shows them only if Script Editor is allowed in System Settings, under Notifications",
    })
  if (!wanted || desktop) return findings
  const fix = "Install it (Debian: libnotify-bin), or set notifications.ntfy for your phone."
  return [...findings, { level: "warning", message: `No desktop notifications: ${program} is not on the PATH`, fix }]
}

export const recommend: Recommend = async ({ env }) => {
  const notifier = ["notify-send", "osascript"].find((name) => findProgram(name, env))
  return notifier && `${notifier} is installed, so this desktop can tell you when the agent needs you`
}
