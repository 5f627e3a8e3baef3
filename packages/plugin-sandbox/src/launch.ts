// How the holder starts the supervisor inside the sandbox, once the proxy is running.

import { shellWord } from "@agent-perks/system"
import { buildJavaToolOptions } from "@anthropic-ai/sandbox-runtime/dist/sandbox/java-proxy-agent.js"
import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js"
import { generateProxyEnvVars } from "@anthropic-ai/sandbox-runtime/dist/sandbox/sandbox-utils.js"
import type { Plan } from "./instance.ts"
import { script } from "./scripts.ts"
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
  supervisor: string
}

const [HTTP_PORT, SOCKS_PORT, SOCKET] = [3128, 1080, "/run/perks/proxy"]

/** With a user namespace of its own, a command could take the mounts apart. */
const ISOLATION =
  "--new-session --die-with-parent --unshare-user --unshare-pid --unshare-net --unshare-ipc --disable-userns"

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

export function launchOf(plan: Plan, proxy: RunningProxy): Launch {
  const { system, spool, root, checkout = "", hidden, network } = plan
  const java = buildJavaToolOptions({ agentJarPath: proxy.javaAgent, inherited: plan.variables.JAVA_TOOL_OPTIONS })
  const own = Object.entries({ ...plan.variables, JAVA_TOOL_OPTIONS: java }).map(
    ([name, value = ""]) => `${name}=${value}`,
  )
  const supervisor = (variables: string[], relays: string[]): string =>
    script("supervisor", { spool, root, checkout, hidden, preload: JSON.stringify(plan.preload), variables, relays })
  if ("seatbelt" in system)
    return {
      argv: ["/bin/sh", "-c", `exec ${seatbeltLine(system.seatbelt, proxy)} sh "$@"`, "sh"],
      supervisor: supervisor(own, []),
    }
  return {
    argv: [
      "bwrap",
      ...ISOLATION.split(" "),
      "--cap-drop",
      "ALL",
      ...system.mounts,
      "--bind",
      proxy.socket,
      SOCKET,
      "--",
    ],
    supervisor: supervisor(
      [...generateProxyEnvVars(HTTP_PORT, SOCKS_PORT, undefined, proxy.token, true), ...own],
      [
        ...[HTTP_PORT, SOCKS_PORT].map((port) => `${port} UNIX-CONNECT:${SOCKET}`),
        ...network.forward_ports.map(
          (port) => `${port} PROXY:127.0.0.1:127.0.0.1:${port},proxyport=${HTTP_PORT},proxyauth=srt:${proxy.token}`,
        ),
      ],
    ),
  }
}
