import { once } from "node:events"
import { createServer, type Server } from "node:http"
import type { AddressInfo } from "node:net"

const PATH = "/auth/callback"

export interface Callback {
  redirectUri: string
  /** The query of the first callback that carries this login's `state`. */
  received: Promise<URLSearchParams>
}

async function listenOnFirstFree(server: Server, ports: number[]): Promise<number> {
  for (const port of ports) {
    try {
      await once(server.listen(port, "127.0.0.1"), "listening")
      return (server.address() as AddressInfo).port
    } catch {
      // The port is in use, most likely by another program's login, so the next one is tried.
    }
  }
  throw new Error(
    `cannot listen on port ${ports.join(" or ")} for the browser. End the other login, or use a device code`,
  )
}

/**
 * Listens on loopback for the browser's callback until `stop` aborts. Any web page can make a browser call this port,
 * so requests without the right `state` are ignored.
 */
export async function awaitCallback(ports: number[], state: string, stop: AbortSignal): Promise<Callback> {
  const { promise: received, resolve, reject } = Promise.withResolvers<URLSearchParams>()
  // The host may never await `received`, and its rejection must not go unhandled.
  received.catch(() => {})

  const server = createServer((request, response) => {
    const url = URL.parse(request.url ?? "", "http://localhost")
    const ours = url?.pathname === PATH && url.searchParams.get("state") === state
    // The response is fixed plain text that echoes nothing from the request, so nothing needs escaping.
    response.writeHead(ours ? 200 : 400, { "content-type": "text/plain", connection: "close" })
    if (!ours) return void response.end("This is not the login that is under way.")
    const outcome = url.searchParams.has("code") ? "The login was received" : "The login was not granted"
    response.end(`${outcome}. Close this tab and return to the terminal.`, () => resolve(url.searchParams))
  })
  const port = await listenOnFirstFree(server, ports)

  function close(): void {
    reject(stop.reason)
    server.close()
    server.closeAllConnections()
  }
  if (stop.aborted) close()
  stop.addEventListener("abort", close)
  return { redirectUri: `http://localhost:${port}${PATH}`, received }
}
