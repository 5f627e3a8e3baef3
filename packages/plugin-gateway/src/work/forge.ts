import { dig } from "@agent-perks/system"
import type { CommentTarget } from "../delivery.ts"
import { textAt, type WebhookEvent } from "../intake/event.ts"
import { keyOf } from "../intake/template.ts"
import type { RouteSettings } from "../settings.ts"

/**
 * An invisible prefix that identifies the gateway's own comments. Ignoring comments by author would not work, because
 * the token may belong to a person.
 */
const OWN_COMMENT_MARKER = "<!-- perks-gateway -->"
/** GitHub's limit is 65,536 characters. */
const MAX_COMMENT_LENGTH = 60_000
/** GitLab and many bots treat a line such as `/merge` as a command, so `commentBody` puts a zero-width space first. */
const COMMAND = /^([^\S\n]*)(?=\/[\w-]+(?:\s|$))/
const FENCE = /^( *(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})/

export const postsComments = ({ deliver }: RouteSettings): boolean => String(deliver).endsWith("_comment")

export function isOwnComment(payload: unknown): boolean {
  const text = textAt(payload, "comment", "body") ?? textAt(payload, "object_attributes", "note")
  return text?.startsWith(OWN_COMMENT_MARKER) ?? false
}

function numberIn(payload: unknown): Pick<CommentTarget, "kind"> & { number?: string } {
  const kind = textAt(payload, "object_kind")
  const own = textAt(payload, "object_attributes", "iid")
  const pull =
    textAt(payload, "pull_request", "number") ??
    (kind === "merge_request" ? own : textAt(payload, "merge_request", "iid"))
  if (pull) return { kind: "pull", number: pull }
  const isIssue = kind === "issue" || kind === "work_item"
  const issue = isIssue ? own : (textAt(payload, "issue", "number") ?? textAt(payload, "issue", "iid"))
  return { kind: dig(payload, ["issue", "pull_request"]) ? "pull" : "issue", number: issue }
}

/** `repo` and `number` go into a URL, so they are validated to keep a payload from changing its path. */
export function isCommentTarget(item: Partial<CommentTarget> | undefined): item is CommentTarget {
  const parts = item?.repo?.split("/") ?? [""]
  return /^\d{1,18}$/.test(item?.number ?? "") && parts.every((part) => /^[\w.-]+$/.test(part) && !/^\.\.?$/.test(part))
}

/** The issue or pull request to comment on, if the route posts comments and the event names one. */
export function commentTargetOf(route: RouteSettings, event: WebhookEvent): CommentTarget | undefined {
  if (!postsComments(route)) return undefined
  const extra = route.deliver_extra
  const { payload } = event
  const repo = extra.repo
    ? keyOf(event, extra.repo)
    : (textAt(payload, "repository", "full_name") ?? textAt(payload, "project", "path_with_namespace"))
  const given = extra.pr_number ?? extra.issue_number
  const item: Partial<CommentTarget> = given
    ? { repo, kind: extra.pr_number ? "pull" : "issue", number: keyOf(event, given) }
    : { repo, ...numberIn(payload) }
  const isInternal =
    textAt(payload, "event_type") === "confidential_note" || dig(payload, ["object_attributes", "internal"]) === true
  if (isInternal) item.internal = true
  return isCommentTarget(item) ? item : undefined
}

/** Disarms each command outside fenced code. After a fence that is not closed properly, nothing counts as code. */
function withoutCommands(lines: string[]): string {
  const code = new Set<number>()
  for (let start = 0; start < lines.length; start++) {
    const [, indent = "", fence] = FENCE.exec(lines[start] as string) ?? []
    if (!fence) continue
    const closing = new RegExp(`^ {${indent.length},${indent.length + 3}}${fence}+\\s*$`)
    const isOutside = (line: string): boolean => line.slice(0, indent.length).trim() !== ""
    let end = start + 1
    while (end < lines.length && !closing.test(lines[end] as string) && !isOutside(lines[end] as string)) end++
    if (!closing.test(lines[end] ?? "")) break
    while (start < end) code.add(start++)
  }
  return lines.map((line, index) => (code.has(index) ? line : line.replace(COMMAND, "$1\u200B"))).join("\n")
}

/** github.com and its `ghe.com` tenants have a host for their API. A GitHub Enterprise Server has a path. */
function githubApi(url: string, root: string): string {
  const { hostname } = new URL(root)
  if (/^(www\.)?github\.com$/.test(hostname)) return "https://api.github.com"
  if (/^[\w-]+\.ghe\.com$/.test(hostname)) return `https://api.${hostname}`
  const isApiHost = hostname === "api.github.com" || (hostname.startsWith("api.") && !/\/api\/v3\/*$/.test(url))
  return isApiHost ? root : `${root}/api/v3`
}

export function commentBody(reply: string): string {
  const cut =
    reply.length > MAX_COMMENT_LENGTH ? `${reply.slice(0, MAX_COMMENT_LENGTH).toWellFormed()}\n\n(cut)` : reply
  return `${OWN_COMMENT_MARKER}\n\n${withoutCommands(cut.split(/\r\n?|\n/))}`
}

/** The host always comes from the config, so that an event cannot redirect the token. */
export function commentEndpoint(
  { deliver, deliver_extra }: RouteSettings,
  { repo, number, kind }: CommentTarget,
): { url: string; authorization: string } {
  const { url = "https://api.github.com", token } = deliver_extra
  const root = url.replace(/(\/api\/v\d)?\/*$/, "")
  if (deliver === "gitlab_comment") {
    const item = `${encodeURIComponent(repo)}/${kind === "pull" ? "merge_requests" : "issues"}/${number}`
    return { url: `${root}/api/v4/projects/${item}/notes`, authorization: `Bearer ${token}` }
  }
  const api = deliver === "gitea_comment" ? `${root}/api/v1` : githubApi(url, root)
  return { url: `${api}/repos/${repo}/issues/${number}/comments`, authorization: `token ${token}` }
}
