import { once } from "node:events"
import { updateSearch } from "@agent-perks/ledger"
import { print, stopSignal } from "@agent-perks/system/cli"
import { integerFlag } from "@agent-perks/system/flags"
import { Command } from "commander"
import { refuseIfUnattended } from "../runs/actions.ts"
import { currentLedger } from "../runs/status.ts"
import { guardSite } from "../ui/access.ts"
import { createSite } from "../ui/site.ts"

const REFRESH_MS = 2000
const MAX_BODY_BYTES = 256 * 1024

async function serve({ port, open, json }: { port: number; open: boolean; json?: boolean }): Promise<void> {
  refuseIfUnattended("serve the page")
  // The first search of a long history would otherwise wait for its index.
  updateSearch(await currentLedger())
  const { fetch, path, openingPath } = guardSite(createSite(process.env, process.cwd()))
  // Stopping a run can take a minute, so no request is cut off for being slow.
  const server = Bun.serve({ hostname: "127.0.0.1", port, fetch, idleTimeout: 0, maxRequestBodySize: MAX_BODY_BYTES })
  // Killed runs are recorded from here, so that looking at a page changes nothing.
  const refresh = setInterval(() => currentLedger().catch(() => {}), REFRESH_MS)
  const url = server.url.origin + path
  print(
    { url },
    json,
    () => `Your runs are at ${url}\nWhoever has that link can act on them. Ctrl+C ends it, and leaves the runs going.`,
  )
  // Where no browser opens, the printed link still works.
  if (open) await import("open").then((browser) => browser.default(server.url.origin + openingPath)).catch(() => {})
  await once(stopSignal(), "abort")
  clearInterval(refresh)
  await server.stop()
}

export function command(): Command {
  return new Command()
    .description("Serves a page on 127.0.0.1 with the runs, jobs and routes of all projects, and opens it.")
    .option("--port <port>", "0 takes any free port", integerFlag(0, 65_535), 0)
    .option("--no-open", "only print the link")
    .option("--json", "print the link as JSON")
    .action(serve)
}
