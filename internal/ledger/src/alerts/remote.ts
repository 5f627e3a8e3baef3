import { type Env, runProcess, shellArgv } from "@agent-perks/system"
import type { Alert } from "./alert.ts"
import type { AlertSettings } from "./settings.ts"

export type Payload = Pick<Alert, "event" | "outcome" | "sessionID" | "run"> & { title: string; body: string }

const TIMEOUT_MS = 8000

/** Tries twice. Errors leave the URL out, because whoever knows a topic's or a webhook's URL can use it. */
async function post(url: string | URL, headers: Record<string, string>, body: string): Promise<void> {
  const signal = AbortSignal.timeout(TIMEOUT_MS)
  const attempt = (): Promise<Response | undefined> =>
    fetch(url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(() => undefined)
  let response = await attempt()
  if (!signal.aborted && (!response || response.status >= 500)) {
    await new Promise((resolve) => setTimeout(resolve, 500))
    response = await attempt()
  }
  if (!response) throw new Error("the server cannot be reached")
  await response.body?.cancel()
  if (!response.ok) throw new Error(`the server answered ${response.status}`)
}

export function sendToNtfy(
  target: NonNullable<AlertSettings["ntfy"]>,
  { title, body, event, outcome }: Payload,
): Promise<void> {
  const { url, token } = typeof target === "string" ? { url: target, token: undefined } : target
  const address = new URL(url)
  // The title goes in the query, because a header cannot hold every character.
  address.searchParams.set("title", title)
  if (event !== "idle" && outcome !== "done") address.searchParams.set("priority", "high")
  return post(address, token ? { authorization: `Bearer ${token}` } : {}, body)
}

export function sendToWebhook(target: NonNullable<AlertSettings["webhook"]>, payload: Payload): Promise<void> {
  const { url, headers } = typeof target === "string" ? { url: target, headers: {} } : target
  const line = `${payload.title}: ${payload.body}`
  // Slack reads `text` and Discord reads `content`. Neither may take a model's words for a mention.
  const chat = {
    text: line.replaceAll("&", "&amp;").replaceAll("<", "&lt;"),
    content: line,
    allowed_mentions: { parse: [] },
  }
  return post(
    url,
    { "content-type": "application/json", ...headers },
    JSON.stringify({ version: 1, ...payload, ...chat }),
  )
}

export async function sendToCommand(
  command: string,
  payload: Payload,
  cwd: string | undefined,
  env: Env,
): Promise<void> {
  const variables = Object.entries(payload).map(([key, value]) => [
    `PERKS_ALERT_${key === "sessionID" ? "SESSION" : key.toUpperCase()}`,
    value ?? "",
  ])
  const { exitCode, stderr, timedOut } = await runProcess(shellArgv(command), {
    cwd,
    env: { ...env, ...Object.fromEntries(variables) },
    stdin: `${JSON.stringify({ version: 1, ...payload })}\n`,
    timeoutMs: TIMEOUT_MS,
    maxBytes: 500,
  })
  if (exitCode !== 0) throw new Error(timedOut ? "it timed out" : `it exited with ${exitCode}. ${stderr}`.trim())
}
