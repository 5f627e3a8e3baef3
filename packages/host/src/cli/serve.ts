import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { isUnattended } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { print } from "@agent-perks/system/cli"
import { Command, InvalidArgumentError } from "commander"
import { createRoutes } from "../http/routes.ts"
import { requireToken } from "../http/token.ts"

const DEFAULT_PORT = 4097

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Expected a port, 0 to 65535.")
  return Number(text)
}

async function serve({ port, json }: { port: number; json?: boolean }): Promise<void> {
  const directory = process.cwd()
  if (isUnattended(directory)) throw new Error("An unattended run starts no server.")
  // A broken config is better named now than by the first request.
  await loadConfig({ directory })
  const given = process.env.PERKS_TOKEN?.trim()
  const token = given || randomBytes(32).toString("base64url")
  // The handler of `host.fetch`, without a host around it: that would start plugins, and their listeners and workers.
  const server = Bun.serve({ hostname: "127.0.0.1", port, fetch: requireToken(token, createRoutes({ directory })) })
  const url = server.url.origin
  print({ url, token: given ? undefined : token }, json, () =>
    [`Serving the perks of ${directory} at ${url}`, `Bearer token: ${given ? "that of PERKS_TOKEN" : token}`].join(
      "\n",
    ),
  )
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")])
  await server.stop()
}

export function command(): Command {
  return new Command()
    .description("Serves the HTTP API on 127.0.0.1. Requests need a bearer token: PERKS_TOKEN, or else a new one.")
    .option("--port <port>", "0 takes any free port", parsePort, DEFAULT_PORT)
    .option("--json", "print the address and the token as JSON")
    .action(serve)
}
