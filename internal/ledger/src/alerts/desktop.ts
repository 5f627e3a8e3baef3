import { spawn } from "node:child_process"
import { writeFileSync } from "node:fs"
import type { Env } from "@agent-perks/system"

export interface DesktopAlert {
  title: string
  body: string
  sound: boolean
}

export interface DesktopCommand {
  argv: [string, ...string[]]
  env?: Env
}

const APPLESCRIPT = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"]

// Windows shows a toast only for a registered application, and PowerShell is one.
const TOAST = [
  "$m = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]",
  "$x = $m::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02)",
  "$t = $x.GetElementsByTagName('text')",
  "$t.Item(0).InnerText = $env:PERKS_ALERT_TITLE",
  "$t.Item(1).InnerText = $env:PERKS_ALERT_BODY",
  "if ($env:PERKS_ALERT_SOUND -ne 'true') { $a = $x.CreateElement('audio'); $a.SetAttribute('silent', 'true'); $null = $x.DocumentElement.AppendChild($a) }",
  "$m::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show([Windows.UI.Notifications.ToastNotification]::new($x))",
].join("; ")

/** The programs that show a notification on a platform. Text travels as arguments or variables, never inside a script. */
export function desktopCommands(
  { title, body, sound }: DesktopAlert,
  env: Env,
  platform: string = process.platform,
): DesktopCommand[] {
  if (platform === "darwin") {
    const show: DesktopCommand = {
      argv: ["osascript", ...APPLESCRIPT.flatMap((line) => ["-e", line]), "--", title, body],
    }
    return sound ? [show, { argv: ["afplay", "/System/Library/Sounds/Glass.aiff"] }] : [show]
  }
  if (platform === "win32" || env.WSL_DISTRO_NAME) {
    const texts = { PERKS_ALERT_TITLE: title, PERKS_ALERT_BODY: body, PERKS_ALERT_SOUND: String(sound) }
    // WSL passes a Windows program only the variables that WSLENV names.
    const WSLENV = [env.WSLENV, ...Object.keys(texts)].filter(Boolean).join(":")
    return [{ argv: ["powershell.exe", "-NoProfile", "-NonInteractive", "-Command", TOAST], env: { ...texts, WSLENV } }]
  }
  // notify-send reads backslash escapes in the body, and notification servers read markup.
  const plain = body.replaceAll("\\", "\\\\").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")
  return [{ argv: ["notify-send", "--app-name=Perks", "--", title, plain] }]
}

/** The program may outlive this process. We wait for it only long enough to notice a quick failure. */
function launch({ argv: [program, ...args], env: more }: DesktopCommand, env: Env): Promise<void> {
  return new Promise((resolve, reject) => {
    // PowerShell does nothing when it is detached from every console.
    const detached = process.platform !== "win32"
    const child = spawn(program, args, { env: { ...env, ...more }, stdio: "ignore", detached, windowsHide: true })
    const stopWaiting = setTimeout(resolve, 1500)
    // With no session bus, notify-send can hang for a minute.
    const limit = setTimeout(() => child.kill("SIGKILL"), 10_000).unref()
    function finish(error?: Error): void {
      clearTimeout(stopWaiting)
      clearTimeout(limit)
      if (error) reject(error)
      else resolve()
    }
    child
      .on("error", finish)
      .on("exit", (code) => finish(code === 0 ? undefined : new Error(`${program} exited with ${code}`)))
    child.unref()
  })
}

export async function showOnDesktop(shown: DesktopAlert, env: Env): Promise<void> {
  const [show, ...sounds] = desktopCommands(shown, env).map((command) => launch(command, env))
  for (const sound of sounds) sound.catch(() => {})
  await show
}

/** The bytes that make a terminal notify. Each family has its own sequence, and tmux forwards one only if it is wrapped. */
export function terminalSequence({ title, body, sound }: DesktopAlert, env: Env): string {
  const [head, text] = [title.replace(/[\p{Cc};]/gu, " "), body.replace(/\p{Cc}/gu, " ")]
  const term = env.TERM ?? ""
  const request = /kitty/.test(term)
    ? `99;;${head}: ${text}`
    : /foot|rxvt/.test(term)
      ? `777;notify;${head};${text}`
      : `9;${head}: ${text}`
  const sequence = `\x1b]${request}\x1b\\`
  const wrapped = env.TMUX ? `\x1bPtmux;${sequence.replaceAll("\x1b", "\x1b\x1b")}\x1b\\` : sequence
  // Ghostty and kitty play a sound of their own for a notification, so they get no bell.
  const sounds = /ghostty|kitty/.test(term)
  return wrapped + (sound && !sounds ? "\x07" : "")
}

export async function showInTerminal(shown: DesktopAlert, env: Env): Promise<void> {
  writeFileSync(process.platform === "win32" ? "\\\\.\\CONOUT$" : "/dev/tty", terminalSequence(shown, env), {
    flag: "r+",
  })
}
