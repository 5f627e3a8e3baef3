import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Sandbox } from "./sandbox.ts"
import { waitFor } from "./wait.ts"

export interface Tui {
  screen(): string
  /** Waits until the screen shows this, and returns the screen. */
  shows(text: string | RegExp): Promise<string>
  /** Types a line and presses Enter. */
  submit(text: string): Promise<void>
  /** Presses keys by their tmux names, such as `Escape` or `C-c`. */
  press(...keys: string[]): void
}

/** Opens OpenCode's terminal interface in a private tmux server, which ends with the sandbox. Needs `tmux`. */
export async function openTui(sandbox: Sandbox, argv: readonly string[] = sandbox.argv(), columns = 160): Promise<Tui> {
  const socket = join(sandbox.home, "tmux.socket")
  const env = { ...sandbox.env, PWD: sandbox.directory }
  const tmux = (...args: string[]): string =>
    execFileSync("tmux", ["-u", "-S", socket, ...args], {
      env,
      cwd: sandbox.directory,
      encoding: "utf8",
      stdio: "pipe",
    })

  // `env` keeps tmux from passing a lone argument through a shell.
  tmux(
    "start-server",
    ";",
    "set",
    "-g",
    "remain-on-exit",
    "on",
    ";",
    "new-session",
    "-d",
    "-x",
    String(columns),
    "-y",
    "50",
    "env",
    ...argv,
  )
  const pid = Number(tmux("display-message", "-p", "#{pane_pid}"))
  sandbox.onDispose(() => {
    if (tmux("display-message", "-p", "#{pane_dead}").trim() === "0") process.kill(-pid, "SIGKILL")
    tmux("kill-server")
  })

  const tui: Tui = {
    screen: () => tmux("capture-pane", "-p"),
    shows: (text) =>
      waitFor(
        async () => {
          await sleep(100)
          const screen = tui.screen()
          return (typeof text === "string" ? screen.includes(text) : text.test(screen)) && screen
        },
        () => `the screen to show ${text}. It shows:\n${tui.screen()}`,
      ),
    async submit(text) {
      tmux("send-keys", "-l", "--", text)
      // An Enter that follows at once is taken for part of a paste.
      await sleep(600)
      tui.press("Enter")
    },
    press: (...keys) => void tmux("send-keys", ...keys),
  }
  await tui.shows(/ctrl\+p/)
  // OpenCode 2 ignores Enter until it shows the agent and the model.
  if (sandbox.line === 2) await tui.shows(/┃ +\S.* · \S/)
  return tui
}
