import { join } from "node:path"
import { readText } from "@agent-perks/config"
import { folders, messageOf, tryLock, writeAtomic } from "@agent-perks/system"
import type { Setup } from "../config/load.ts"

export function addressOf({ settings: { host, port } }: Setup): string {
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`
}

/** Serves until the returned function is called. If another project's gateway has the port, the error names it. */
export function listen(setup: Setup, handle: (request: Request) => Promise<Response> | Response): () => Promise<void> {
  const { host, port, max_body_bytes, script_timeout_seconds } = setup.settings
  const claim = join(folders(setup.config.env).state, "gateway", "ports", String(port))
  const advice = "Give this one another gateway.port."
  const release = tryLock(`${claim}.lock`)
  if (!release)
    throw new Error(
      `Port ${port} is taken by the gateway of ${readText(`${claim}.txt`) ?? "another project"}. ${advice}`,
    )
  try {
    const server = Bun.serve({
      hostname: host,
      port,
      reusePort: false,
      development: false,
      maxRequestBodySize: max_body_bytes,
      idleTimeout: Math.min(Math.ceil(script_timeout_seconds) + 10, 255),
      fetch: handle,
    })
    writeAtomic(`${claim}.txt`, setup.project ?? "the global config")
    return async function stop() {
      // Requests in progress get one second to finish.
      await Promise.race([server.stop(), Bun.sleep(1000)])
      void server.stop(true)
      release()
    }
  } catch (error) {
    release()
    const taken = (error as NodeJS.ErrnoException).code === "EADDRINUSE"
    throw new Error(
      taken
        ? `Port ${port} on ${host} is taken, or that address does not belong to this machine. ${advice}`
        : messageOf(error),
    )
  }
}
