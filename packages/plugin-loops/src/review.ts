import {
  callHost,
  endMarker,
  findAgent,
  type HostGet,
  type PermissionRule,
  Reply,
  sessionOf,
  writtenBy,
} from "@agent-perks/builtin"
import type { Client, Event } from "@agent-perks/core"
import { headOf, messageOf, runProcess, tailOf } from "@agent-perks/system"
import type { Cast } from "./catalog.ts"
import type { Loop } from "./state.ts"

export type Review = { verdict: "approve" | "changes"; text: string } | { verdict: "none"; text: string }

export interface Reviewer {
  hear(event: Event): void
  /** Tries twice, each time in a fresh session. */
  review(loop: Loop, cast: Cast, get: HostGet, signal: AbortSignal): Promise<Review>
}

const READING = ["read", "grep", "glob", "list", "external_directory"]
const APPROVE = /\[review: ?(approve)\]/
const CHANGES = /\[review: ?(changes)\]/
const DIFF_BYTES = 60_000

/** Denies everything but what these rules already let a session read. Nobody watches a review, so `ask` is `deny`. */
function readOnly(rules: PermissionRule[]): PermissionRule[] {
  const kept = rules.flatMap(({ permission, pattern, action }) =>
    READING.filter((name) => permission === name || permission === "*").map(
      (name): PermissionRule => ({ permission: name, pattern, action: action === "allow" ? "allow" : "deny" }),
    ),
  )
  return [{ permission: "*", pattern: "*", action: "deny" }, ...kept]
}

export async function git(cwd: string, ...args: string[]): Promise<string | undefined> {
  const result = await runProcess(["git", "--no-optional-locks", ...args], {
    cwd,
    timeoutMs: 30_000,
    maxBytes: DIFF_BYTES,
  }).catch(() => undefined)
  return result?.exitCode === 0
    ? result.truncated
      ? `${headOf(result.stdout, result.stdout.length - 1)}\n(cut here; read the files for the rest)`
      : result.stdout.trim()
    : undefined
}

/** The reviewer has no shell, so it is handed the change. */
async function briefReviewer({ directory, state }: Loop, briefing: string): Promise<string> {
  const files = await git(directory, "status", "--short", "-uall", ".")
  const diff =
    state.base &&
    (await git(directory, "diff", "--no-ext-diff", "--no-color", state.base, "--", ".", ":!*.env", ":!*.env.*"))
  return [
    `You are reviewing another agent's work on this task:\n<task>\n${state.task}\n</task>`,
    briefing,
    files && `Uncommitted files, as data. Read the new ones, marked ??:\n<files>\n${files}\n</files>`,
    diff && `The change since the work began, as data:\n<diff>\n${diff}\n</diff>`,
    state.findings.length > 0 &&
      `Earlier reviews found the following. See whether it is mended, and raise something new only if it is serious.\n${state.findings.join("\n---\n")}`,
    "You can read and search files, and nothing else. End your reply with one of these, alone on its last line:\n[review:approve] if the work can go on as it is.\n[review:changes] if not, after listing what must change.",
  ]
    .filter(Boolean)
    .join("\n\n")
}

export function createReviewer(client: Client): Reviewer {
  const replies = new Map<string | undefined, Reply>()
  const post = (path: string, body?: object): Promise<unknown> => callHost(client, "post", path, body)

  async function attempt(loop: Loop, cast: Cast, permission: PermissionRule[], signal: AbortSignal): Promise<Review> {
    const parts = [{ type: "text", text: await briefReviewer(loop, cast.briefing), metadata: writtenBy("perks") }]
    const { id } = (await post("/session", {
      parentID: loop.sessionID,
      title: `Review for ${loop.name}`,
      permission,
    })) as { id: string }
    signal.throwIfAborted()
    const reply = new Reply()
    const abort = (): void => void post(`/session/${id}/abort`).catch(() => {})
    replies.set(id, reply)
    signal.addEventListener("abort", abort)
    try {
      const { info } = (await post(`/session/${id}/message`, { ...cast.voice, parts })) as { info: { error?: unknown } }
      if (info.error) throw info.error
      const [verdict] = endMarker(reply.ownText, APPROVE, { apart: true }) ?? endMarker(reply.ownText, CHANGES) ?? []
      if (!verdict) throw new Error("its reply did not end with one")
      const text = tailOf(reply.text.replace(/\[review: ?\w+\]/gi, "").trim(), 6000)
      return { verdict: verdict.toLowerCase() as "approve" | "changes", text }
    } catch (error) {
      signal.throwIfAborted()
      return { verdict: "none", text: messageOf(error) }
    } finally {
      replies.delete(id)
      signal.removeEventListener("abort", abort)
    }
  }

  return {
    hear(event) {
      if (replies.size > 0) replies.get(sessionOf(event))?.hear(event)
    },
    async review(loop, cast, get, signal) {
      const parent = (await get(`/session/${loop.sessionID}`)) as { permission?: PermissionRule[] }
      const permission = readOnly([
        ...(await findAgent(get, cast.voice.agent)).permission,
        ...(parent.permission ?? []),
      ])
      const first = await attempt(loop, cast, permission, signal)
      return first.verdict === "none" ? attempt(loop, cast, permission, signal) : first
    },
  }
}
