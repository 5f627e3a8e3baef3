// A program that holds one sandbox. The library allows one for each process, takes over its signals, and would leave placeholder
// files in its working folder, so it gets a process of its own, in an empty folder. The supervisor inherits its streams, and
// both end when their standard input does.
import { spawn } from "node:child_process"
import { existsSync, readFileSync, writeFileSync, writeSync } from "node:fs"
import { join } from "node:path"
import { shellWord } from "@agent-perks/system"
import { getDefaultWritePaths, SandboxManager } from "@anthropic-ai/sandbox-runtime"
import { mayReach } from "./hosts.ts"
import type { Plan } from "./instance.ts"
import { supervisorScript } from "./scripts.ts"

const isMac = process.platform === "darwin"

/** The library would read a path with `[` or `*` in it as a pattern. */
const literal = (paths: string[]): { path: string; literal: true }[] => paths.map((path) => ({ path, literal: true }))

async function hold(plan: Plan): Promise<void> {
  const { network, spool, variables } = plan
  // The library opens a few folders for its own makers' tools.
  const unwanted = getDefaultWritePaths().filter(
    (path) => !path.startsWith("/dev/") && existsSync(path) && !plan.writable.some((own) => own.startsWith(path)),
  )
  const filesystem = {
    allowWrite: literal(plan.writable),
    denyWrite: [...literal([...plan.frozen, ...unwanted]), ...plan.frozenPatterns],
    denyRead: literal(plan.hidden),
    allowRead: literal([...plan.readable, spool]),
  }
  await SandboxManager.initialize(
    { network: { allowedDomains: [], deniedDomains: [], allowLocalBinding: isMac }, filesystem },
    async ({ host, port = 0 }) => {
      if (mayReach(network, host, port)) return true
      writeSync(1, `refused ${host} ${port}\n`)
      return false
    },
  )
  // Without its filter, a command could talk to Docker or an SSH agent.
  const lacksFilter = SandboxManager.checkDependencies().warnings.some((warning) => warning.includes("seccomp"))
  if (lacksFilter) throw new Error(`Unix sockets cannot be blocked on ${process.arch}`)

  const proxy = `proxyport=3128,proxyauth=srt:${SandboxManager.getProxyAuthToken()}`
  const forwards = (isMac ? [] : network.forward_ports).map((port): [number, string] => [
    port,
    `socat TCP4-LISTEN:${port},bind=127.0.0.1,fork,reuseaddr,backlog=256 PROXY:127.0.0.1:127.0.0.1:${port},${proxy}`,
  ])
  // Seatbelt has no read-only FIFO that can be written to, and shares the host's network. So there each command is wrapped by itself.
  const assignments = Object.entries(variables).map(([name, value]) => shellWord(`${name}=${value}`))
  const prefix = isMac
    ? `${await SandboxManager.wrapWithSandbox(`exec env ${assignments.join(" ")} "$@"`, "/bin/sh")} sh`
    : ""
  const script = join(spool, "supervisor")
  writeFileSync(
    script,
    supervisorScript({ spool, variables, forwards, prefix: prefix.replace(/^env /, "/usr/bin/env ") }),
  )
  const supervisor = `bash ${shellWord(script)}`
  const line = isMac ? supervisor : await SandboxManager.wrapWithSandbox(`exec ${supervisor}`)
  // At its top level, bash reads ~/.bashrc if its input is a socket.
  const env = { PATH: process.env.PATH, SHLVL: "2" }
  spawn("/bin/sh", ["-c", `exec ${line}`], { cwd: "/", env, stdio: "inherit" }).on("exit", () => process.exit())
}

await hold(JSON.parse(readFileSync(process.argv[2] as string, "utf8"))).catch((error: Error) => {
  writeSync(2, `${error.message}\n`)
  process.exit(1)
})
