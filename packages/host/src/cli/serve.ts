import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { runContext } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { print, stopSignal } from "@agent-perks/system/cli"
import { integerFlag } from "@agent-perks/system/flags"
import { Command } from "commander"
import { createRoutes } from "../http/routes.ts"
import { requireToken } from "../http/token.ts"

const DEFAULT_PORT = 4097

async function serve({ port, json }: { port: number; json?: boolean }): Promise<void> {
  const directory = process.cwd()
  if (runContext(process.env).unattended) throw new Error("An unattended run starts no server.")
  // This reports a broken config now, and not only at the first request.
  await loadConfig({ directory })
  const given = process.env.PERKS_TOKEN?.trim()
  const token = given || randomBytes(32).toString("base64url")
  // This is the handler of `host.fetch`. No host is created, because that would start plugins, listeners and workers.
  const server = Bun.serve({ hostname: "127.0.0.1", port, fetch: requireToken(token, createRoutes({ directory })) })
  const url = server.url.origin
  print({ url, token: given ? undefined : token }, json, () =>
    [`Serving the perks of ${directory} at ${url}`, `Bearer token: ${given ? "that of PERKS_TOKEN" : token}`].join(
      "\n",
    ),
  )
  await once(stopSignal(), "abort")
  await server.stop()
}

export function command(): Command {
  return new Command()
    .description("Serves the HTTP API on 127.0.0.1. Requests need a bearer token: PERKS_TOKEN, or else a new one.")
    .option("--port <port>", "0 takes any free port", integerFlag(0, 65_535), DEFAULT_PORT)
    .option("--json", "print the address and the token as JSON")
    .action(serve)
}
