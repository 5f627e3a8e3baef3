// A program that holds one sandbox and its proxy. The library allows one proxy for each process and takes over its signals, so it gets
// a process of its own. The command loop inherits the holder's streams, and both end when their standard input does.
import { spawn } from "node:child_process"
import { copyFileSync, readFileSync, writeFileSync, writeSync } from "node:fs"
import { join } from "node:path"
import { SandboxManager } from "@anthropic-ai/sandbox-runtime"
import { getJavaProxyAgentJarPathAsync } from "@anthropic-ai/sandbox-runtime/dist/sandbox/java-proxy-agent.js"
import { mayReach } from "./hosts.ts"
import type { Plan } from "./instance.ts"
import { launchOf, withMavenProxy } from "./launch.ts"
import { watchRefusedWrites } from "./seatbelt-log.ts"

async function hold(plan: Plan): Promise<void> {
  const filesystem = { allowWrite: [], denyWrite: [], denyRead: [] }
  await SandboxManager.initialize(
    { network: { allowedDomains: [], deniedDomains: [] }, filesystem },
    async ({ host, port = 0 }) => {
      if (mayReach(plan.network, host, port)) return true
      writeSync(1, `refused ${host} ${port}\n`)
      return false
    },
  )
  if ("seatbelt" in plan.system) watchRefusedWrites((path) => writeSync(1, `unwritable ${path}\n`))
  // The library may be installed in the home folder, which commands do not see.
  const [jar, javaAgent] = [await getJavaProxyAgentJarPathAsync(), join(plan.spool, "proxy-agent.jar")]
  if (jar) copyFileSync(jar, javaAgent)
  const proxy = {
    port: SandboxManager.getProxyPort() as number,
    socket: SandboxManager.getLinuxHttpSocketPath() as string,
    token: SandboxManager.getProxyAuthToken() as string,
    javaAgent: jar ? javaAgent : undefined,
  }
  const { argv, scripts } = launchOf(plan, proxy)
  if (plan.maven) writeFileSync(plan.maven.file, withMavenProxy(plan.maven.text, plan, proxy))
  const file = join(plan.spool, "commandLoop")
  for (const [name, text] of Object.entries(scripts)) writeFileSync(join(plan.spool, name), text)
  const [program, ...words] = argv
  // At its top level, bash reads ~/.bashrc if its input is a socket.
  const env = { PATH: process.env.PATH, SHLVL: "2" }
  spawn(program, [...words, "bash", file], { cwd: "/", env, stdio: "inherit" }).on("exit", () => process.exit())
}

await hold(JSON.parse(readFileSync(process.argv[2] as string, "utf8"))).catch((error: Error) => {
  writeSync(2, `${error.message}\n`)
  process.exit(1)
})
