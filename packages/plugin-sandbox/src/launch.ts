// How the holder starts the command loop inside the sandbox, once the proxy is running.

import { join } from "node:path"
import { shellWord } from "@agent-perks/system"
import { buildJavaToolOptions } from "@anthropic-ai/sandbox-runtime/dist/sandbox/java-proxy-agent.js"
import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js"
import { generateProxyEnvVars } from "@anthropic-ai/sandbox-runtime/dist/sandbox/sandbox-utils.js"
import type { BubblewrapPlan, Plan } from "./instance.ts"
import { LANDLOCK, script } from "./scripts.ts"
import type { SeatbeltPlan } from "./seatbelt.ts"

export interface RunningProxy {
  port: number
  /** On Linux, the sandbox has no network, and reaches the proxy through this Unix socket. */
  socket: string
  token: string
  javaAgent?: string
}

export interface Launch {
  /** Runs the words that follow it inside. */
  argv: [string, ...string[]]
  /** The scripts that have to be in the spool, by name. */
  scripts: Record<string, string>
}

const [HTTP_PORT, SOCKS_PORT] = [3128, 1080]

/** With a user namespace of its own, a command could take the mounts apart. */
const ISOLATION =
  "--new-session --die-with-parent --unshare-user --unshare-pid --unshare-ipc --disable-userns --cap-drop ALL"
/** `mount` works only for root, which here is the user under another number. */
const OUTER = "--die-with-parent --unshare-user --unshare-net --uid 0 --gid 0 --cap-add ALL --dev-bind / /"

function seatbeltLine(plan: SeatbeltPlan, { port, token }: RunningProxy): string {
  const command = 'exec "$@"'
  const line = wrapCommandWithSandboxMacOS({
    command,
    binShell: "/bin/sh",
    needsNetworkRestriction: true,
    httpProxyPort: port,
    socksProxyPort: port,
    proxyAuthToken: token,
    allowLocalBinding: true,
    allowUnixSockets: plan.sockets,
    allowMachLookup: plan.services,
    readConfig: undefined,
    writeConfig: {
      allowOnly: ["/dev/stdout", "/dev/stderr", "/dev/fd", "/dev/null", "/dev/tty", "/dev/dtracehelper"],
      literalAllowOnly: plan.writable,
      denyWithinAllow: plan.frozenPatterns,
      literalDenyWithinAllow: plan.frozen,
    },
  })
  // The library takes no rules of ours. Its profile is the quoted word before the shell, and a second quoted text extends that word.
  const end = ` /bin/sh -c ${shellWord(command)}`
  if (!line.endsWith(`'${end}`)) throw new Error("the library has wrapped the command in an unknown way")
  return `${line.slice(0, -end.length)}${shellWord(`\n${plan.rules}`)}${end}`
}

/** Maven's settings with the proxy in them, since Maven takes it from nowhere else. */
export function withMavenProxy(settings: string, { system }: Plan, proxy: RunningProxy): string {
  const port = "seatbelt" in system ? proxy.port : HTTP_PORT
  const entries = ["http", "https"].map(
    (protocol) =>
      `<proxy><id>sandbox-${protocol}</id><protocol>${protocol}</protocol><host>127.0.0.1</host><port>${port}</port><username>srt</username><password>${proxy.token}</password><nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy>`,
  )
  const whole = settings.includes("</settings>") ? settings : "<settings></settings>"
  return whole
    .replace(/<proxies\s*\/>/, "")
    .replace("</settings>", () => `<proxies>${entries.join("")}</proxies></settings>`)
}

/**
 * `prepare.sh` runs inside, unless it has overlays to mount, or the filter would refuse its relays their Unix socket. Then it runs in an
 * outer sandbox, whose network the inner one shares.
 */
function bubblewrapLaunch({ spool, network }: Plan, system: BubblewrapPlan, proxy: RunningProxy): Launch {
  const { mounts, stage, filter = "", landlock } = system
  const isNested = filter !== "" || stage.overlays.length > 0
  const folder = isNested ? stage.folder : "/run/perks"
  const relays = [
    ...[HTTP_PORT, SOCKS_PORT].map((port) => `${port} UNIX-CONNECT:proxy`),
    ...network.forward_ports.map(
      (port) => `${port} PROXY:127.0.0.1:127.0.0.1:${port},proxyport=${HTTP_PORT},proxyauth=srt:${proxy.token}`,
    ),
  ]
  const scripts = { prepare: script("prepare", { folder, filter, overlays: stage.overlays, relays }) }
  const prepare = ["--bind", proxy.socket, join(folder, "proxy"), "--", "bash", join(spool, "prepare")]
  const inner = [...ISOLATION.split(" "), ...mounts]
  // This comes after `prepare.sh`, since the relays have to reach the proxy's socket.
  const last = landlock ? ["perl", "-e", LANDLOCK] : []
  if (!isNested) return { scripts, argv: ["bwrap", "--unshare-net", ...inner, ...prepare, ...last] }

  const outer = [...OUTER.split(" "), "--tmpfs", folder, ...stage.mounts, ...prepare]
  const user = ["--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())]
  const seccomp = filter ? ["--seccomp", "9"] : []
  return { scripts, argv: ["bwrap", ...outer, "bwrap", ...user, ...seccomp, ...inner, "--", ...last] }
}

export function launchOf(plan: Plan, proxy: RunningProxy): Launch {
  const { system, spool, root, checkout = "", hidden } = plan
  const java = buildJavaToolOptions({ agentJarPath: proxy.javaAgent, inherited: plan.variables.JAVA_TOOL_OPTIONS })
  const own = Object.entries({ ...plan.variables, JAVA_TOOL_OPTIONS: java }).map(
    ([name, value = ""]) => `${name}=${value}`,
  )
  const commandLoop = (variables: string[]): string =>
    script("commandLoop", { spool, root, checkout, hidden, preload: JSON.stringify(plan.preload), variables })
  if ("seatbelt" in system)
    return {
      argv: ["/bin/sh", "-c", `exec ${seatbeltLine(system.seatbelt, proxy)} sh "$@"`, "sh"],
      scripts: { commandLoop: commandLoop(own) },
    }
  const { argv, scripts } = bubblewrapLaunch(plan, system, proxy)
  const variables = [...generateProxyEnvVars(HTTP_PORT, SOCKS_PORT, undefined, proxy.token, true), ...own]
  return { argv, scripts: { ...scripts, commandLoop: commandLoop(variables) } }
}
