import { isMainThread } from "node:worker_threads"
import type { Client } from "@agent-perks/core"

/** Begins the name of every prompt that only a person may answer. */
export const CONSENT_PREFIX = "Perks: "

/** Set when this process is `opencode run`, which answers prompts by itself: all with yes if `auto`, else with no. */
export function oneShotRun(argv: readonly string[] = process.argv): { auto: boolean } | undefined {
  const end = argv.indexOf("--")
  const args = argv.slice(2, end < 0 ? undefined : end)
  // Flags and their values may come before the command. The TUI has no command, and runs plugins in a worker.
  const command = isMainThread && args.find((arg) => /^(run|serve|web|acp)$/.test(arg))
  if (command !== "run" || args.some((arg) => /^(--mini|--interactive|-i)$/.test(arg))) return undefined
  return { auto: args.some((arg) => /^--(auto|yolo|dangerously-skip-permissions)(=true)?$/.test(arg)) }
}

type Method = "get" | "post" | "patch" | "delete"
type Transport = Record<Method, (request: object) => Promise<{ data: unknown }>>

/** Calls a route that the plugins' client has no method for. Throws the host's error. */
export async function callHost(client: Client, method: Method, url: string, body?: object): Promise<unknown> {
  const transport = (client as unknown as { _client: Transport })._client
  return (await transport[method]({ url, body, throwOnError: true })).data
}

/** Answers a permission prompt. A refusal with a reason lets the model go on; one without ends its turn. */
export async function answerPermission(
  client: Client,
  id: string,
  reply: "once" | "reject",
  reason?: string,
): Promise<void> {
  await callHost(client, "post", `/permission/${encodeURIComponent(id)}/reply`, { reply, message: reason })
}
