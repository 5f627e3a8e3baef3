import { existsSync } from "node:fs"
import type { Checks, Finding, Recommend } from "@agent-perks/config"
import { findProgram, gitIn, messageOf, withDeadline } from "@agent-perks/system"
import { loadSetup, problemOf, type Route, type Setup } from "./config/load.ts"
import { addressOf } from "./intake/listen.ts"
import { databaseFile } from "./queue/database.ts"
import { Store } from "./queue/store.ts"

function checkRoute(setup: Setup, route: Route): Finding {
  const subject = `Gateway route "${route.name}"`
  if (!route.enabled) return { level: "ok", message: `${subject} is switched off` }
  const problem = problemOf(route)
  if (problem) return { level: "error", message: `${subject} does not start: ${problem}` }
  return { level: "ok", message: `${subject} takes POST ${addressOf(setup)}/webhooks/${route.name}` }
}

function checkStore({ folder }: Setup): Finding[] {
  if (!existsSync(databaseFile(folder))) return []
  const findings: Finding[] = []
  const store = new Store(folder, (_, message) => findings.push({ level: "warning", message }))
  const { dead, pending } = store.counts()
  store.close()
  if (pending)
    findings.push({
      level: "warning",
      message: `Queued gateway deliveries: ${pending}`,
      fix: "To drop them: perks gateway cancel",
    })
  const fix = "See `perks gateway deliveries --state dead`, then `perks gateway replay <id>`."
  return dead ? [...findings, { level: "warning", message: `Dead gateway deliveries: ${dead}`, fix }] : findings
}

async function checkQueue({ settings: { queue } }: Setup): Promise<Finding[]> {
  if (!queue) return []
  const { connect, depthOf } = await import("./queue/sqs-client.ts")
  try {
    const depth = await withDeadline(depthOf(connect(queue), queue.url), 10_000, "it does not answer")
    return [{ level: "ok", message: `The gateway's queue holds about ${depth} deliveries` }]
  } catch (error) {
    const fix = "Check gateway.queue and your AWS credentials."
    return [{ level: "error", message: `Cannot reach ${queue.url}: ${messageOf(error)}`, fix }]
  }
}

export const checks: Checks = async (config, options) => {
  const setup = await loadSetup(config, options)
  if (setup.routes.size === 0)
    return [{ level: "warning", message: "The gateway has no routes here", fix: "Add one under gateway.routes." }]
  const findings = [...setup.routes.values()].map((route) => checkRoute(setup, route))
  if (!findProgram("git", config.env))
    findings.push({ level: "error", message: "Without git, a gateway run can read no file", fix: "Install git." })
  return [...findings, ...checkStore(setup), ...(await checkQueue(setup))]
}

/** This takes only the host from a remote's address, since the rest may hold a token. */
const FORGE = /[@/]([\w.-]*(?:github|gitlab|gitea|forgejo|codeberg)[\w.-]*)(?::\d+)?[:/][^@\s]*$/im

export const recommend: Recommend = async ({ directory, env }) => {
  const asking = gitIn(directory, env)(["config", "--get-regexp", "^remote\\..*\\.url$"], { timeoutMs: 5000 })
  const forge = FORGE.exec(await asking.catch(() => ""))?.[1]
  return forge && `a remote is on ${forge}, whose webhooks could start the agent`
}
