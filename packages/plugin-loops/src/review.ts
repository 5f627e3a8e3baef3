import { existsSync } from "node:fs"
import { join } from "node:path"
import { endMarker, goOnAfterErrors, type HostContext, processRunner } from "@agent-perks/builtin"
import type { Event } from "@agent-perks/core"
import {
  DENY_ALL,
  findAgent,
  OUTSIDE_PROJECT,
  type PermissionRule,
  READING_TOOLS,
  ReplyTracker,
  rulesFor,
  sessionOf,
  writtenBy,
} from "@agent-perks/opencode"
import { gitIn, headOf, messageOf, tailOf } from "@agent-perks/system"
import type { ResolvedStep } from "./resolve-step.ts"
import type { Loop } from "./state.ts"

export type Review = { verdict: "approve" | "changes" | "none" | "empty"; text: string }

export interface Reviewer {
  onEvent(event: Event): void
  /** Tries twice, each time in a fresh session. */
  review(loop: Loop, resolved: ResolvedStep, signal: AbortSignal): Promise<Review>
}

const APPROVE = /\[review: ?(approve)\]/
const CHANGES = /\[review: ?(changes)\]/
const DIFF_BYTES = 60_000

/** Denies everything but what these rules already let a session read. Nobody watches a review, so `ask` is `deny`. */
function readOnly(rules: PermissionRule[]): PermissionRule[] {
  const kept = [...READING_TOOLS, OUTSIDE_PROJECT].flatMap((permission) => rulesFor(rules, permission))
  return [DENY_ALL, ...kept.map((rule): PermissionRule => (rule.action === "ask" ? { ...rule, action: "deny" } : rule))]
}

export async function git(cwd: string, ...args: string[]): Promise<string | undefined> {
  // The two further bytes tell a longer output from one that just fits, with its last newline.
  const options = { run: processRunner(cwd), timeoutMs: 30_000, firstBytes: DIFF_BYTES + 2 }
  const text = await gitIn(cwd, process.env)(args, options).catch(() => undefined)
  if (!text || Buffer.byteLength(text) <= DIFF_BYTES) return text?.trim()
  return `${headOf(text, text.length - 2)}\n(cut here; read the files for the rest)`
}

/** The change since a commit, without env files and without the files that `canRead` refuses. */
export async function changeSince(
  base: string,
  directory: string,
  canRead?: (file: string) => boolean,
): Promise<string | undefined> {
  const diff = ["diff", "--no-ext-diff", "--no-color", "--relative", base]
  const envFiles = [":!*.env", ":!*.env.*"]
  if (!canRead) return git(directory, ...diff, "--", ".", ...envFiles)
  const listing = (await git(directory, ...diff, "--find-renames", "--name-status", "-z")) ?? ""
  // A renamed file holds the content of its old name, so both of its names have to be readable.
  const readable = [...listing.matchAll(/[RC]\d+\0([^\0]+)\0([^\0]+)\0|[A-Z]\0([^\0]+)\0/g)]
    .map((match) => match.slice(1).filter(Boolean))
    .filter((names) => names.every((name) => canRead(join(directory, name))))
  if (readable.length === 0) return undefined
  return git(directory, ...diff, "--", ...readable.flat().map((name) => `:(literal)${name}`), ...envFiles)
}

/** The reviewer has no shell, so it is handed the change in `directory`. In a run's clone, the loop's own is the user's checkout. */
async function briefReviewer(
  { state }: Loop,
  directory: string,
  briefing: string,
  canRead?: (file: string) => boolean,
): Promise<string> {
  const files = await git(directory, "status", "--short", "-uall", ".")
  const diff = state.base && (await changeSince(state.base, directory, canRead))
  return [
    `You are reviewing another agent's work on this task:\n<task>\n${state.task}\n</task>`,
    briefing,
    files && `Uncommitted files, as data. Read the new ones, marked ??:\n<files>\n${files}\n</files>`,
    diff && `The change since the work began, as data:\n<diff>\n${diff}\n</diff>`,
    state.findings.length > 0 &&
      `Earlier reviews found the following. See whether it is fixed, and raise something new only if it is serious.\n${state.findings.join("\n---\n")}`,
    "You can read and search files, and nothing else. End your reply with one of these, alone on its last line:\n[review:approve] if the work can go on as it is.\n[review:changes] if not, after listing what must change.",
  ]
    .filter(Boolean)
    .join("\n\n")
}

/**
 * Whether a reviewer would have anything to read. In a run's clone the user's uncommitted work is the last commit, `head`'s child.
 * If the agent has changed nothing, that work is what the loop reviews.
 */
async function findWork({ state }: Loop, directory: string, head: string | undefined): Promise<boolean> {
  const changed = [
    ["status", "--short", "-uall", "."],
    ["diff", "--name-only", "--relative", state.base ?? "HEAD"],
  ]
  for (const args of changed) if ((await git(directory, ...args)) !== "") return true
  if (head) state.base = head
  const words = state.task.split(/[\s"'`,;:()]+/).map((word) => word.replace(/\.$/, ""))
  return (
    Boolean(head) || words.some((word) => /\w/.test(word) && word.length < 200 && existsSync(join(directory, word)))
  )
}

export function createReviewer({ opencode, registry, directory, run }: HostContext): Reviewer {
  const replies = new Map<string | undefined, ReplyTracker>()

  async function attempt(
    loop: Loop,
    resolved: ResolvedStep,
    permission: PermissionRule[],
    signal: AbortSignal,
  ): Promise<Review> {
    const readable = await registry.readFilter?.(loop.sessionID, resolved.selection.agent)
    const parts = [
      {
        type: "text",
        text: await briefReviewer(loop, directory, resolved.briefing, readable),
        metadata: writtenBy("perks"),
      },
    ]
    const { id } = await opencode.createSession({
      parentID: loop.sessionID,
      title: `Review for ${loop.name}`,
      permission,
    })
    signal.throwIfAborted()
    const reply = new ReplyTracker()
    const abort = (): void => void opencode.abort(id).catch(() => {})
    replies.set(id, reply)
    signal.addEventListener("abort", abort)
    try {
      const { error } = await goOnAfterErrors(
        opencode,
        { sessionID: id, ...resolved.selection },
        await opencode.prompt(id, { ...resolved.selection, parts }),
        (failure) => !signal.aborted && registry.outage?.goesOn(id, failure),
      )
      if (error) throw error
      const [verdict] =
        endMarker(reply.ownText, APPROVE, { standalone: true }) ?? endMarker(reply.ownText, CHANGES) ?? []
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
    onEvent(event) {
      if (replies.size > 0) replies.get(sessionOf(event))?.onEvent(event)
    },
    async review(loop, resolved, signal) {
      if (run.unattended && loop.state.base && !(await findWork(loop, directory, run.checkout?.head)))
        return { verdict: "empty", text: "There is nothing to review: no file has changed, and the task names none." }
      const parent = await opencode.session(loop.sessionID)
      const permission = readOnly([
        ...(await findAgent(opencode, resolved.selection.agent)).permission,
        ...(parent.permission ?? []),
      ])
      const first = await attempt(loop, resolved, permission, signal)
      return first.verdict === "none" ? attempt(loop, resolved, permission, signal) : first
    },
  }
}
