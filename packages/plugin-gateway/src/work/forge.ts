import { dig } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { textAt, type WebhookEvent } from "../intake/event.ts"
import { keyOf } from "../intake/template.ts"
import type { Item } from "../job.ts"

/** Begins each comment, unseen. It works when the token is a person's own, where ignoring an account would not. */
const MARK = "<!-- perks-gateway -->"
/** GitHub takes 65,536 characters. */
const LONGEST_COMMENT = 60_000
/** GitLab, and many bots elsewhere, obey a line such as `/merge`. */
const COMMAND = /^([^\S\n]*)(?=\/[\w-]+(?:\s|$))/gm

export function isOwnComment(payload: unknown): boolean {
  const text = textAt(payload, "comment", "body") ?? textAt(payload, "object_attributes", "note")
  return text?.startsWith(MARK) ?? false
}

function numberIn(payload: unknown): Pick<Item, "kind"> & { number?: string } {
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

/** Both parts go into a URL, so each must look like what it is. */
export function isItem(item: Partial<Item> | undefined): item is Item {
  const parts = item?.repo?.split("/") ?? [""]
  return /^\d{1,18}$/.test(item?.number ?? "") && parts.every((part) => /^[\w.-]+$/.test(part) && !/^\.\.?$/.test(part))
}

/** What a route that comments should comment on, if the event has such a thing. */
export function itemOf({ deliver, deliver_extra: extra }: Route, event: WebhookEvent): Item | undefined {
  if (!String(deliver).endsWith("_comment")) return undefined
  const { payload } = event
  const repo = extra.repo
    ? keyOf(event, extra.repo)
    : (textAt(payload, "repository", "full_name") ?? textAt(payload, "project", "path_with_namespace"))
  const given = extra.pr_number ?? extra.issue_number
  const item: Partial<Item> = given
    ? { repo, kind: extra.pr_number ? "pull" : "issue", number: keyOf(event, given) }
    : { repo, ...numberIn(payload) }
  const isInternal =
    textAt(payload, "event_type") === "confidential_note" || dig(payload, ["object_attributes", "internal"]) === true
  if (isInternal) item.internal = true
  return isItem(item) ? item : undefined
}

export function commentBody(reply: string): string {
  const cut = reply.length > LONGEST_COMMENT ? `${reply.slice(0, LONGEST_COMMENT).toWellFormed()}\n\n(cut)` : reply
  return `${MARK}\n\n${cut.replace(/\r\n?/g, "\n").replace(COMMAND, "$1\u200B")}`
}

/** The address always comes from the config. An event never says where the token goes. */
export function commentEndpoint(
  { deliver, deliver_extra }: Route,
  { repo, number, kind }: Item,
): { url: string; authorization: string } {
  const { url = "https://api.github.com", token } = deliver_extra
  const root = url.replace(/(\/api\/v\d)?\/*$/, "")
  if (deliver === "gitlab_comment") {
    const item = `${encodeURIComponent(repo)}/${kind === "pull" ? "merge_requests" : "issues"}/${number}`
    return { url: `${root}/api/v4/projects/${item}/notes`, authorization: `Bearer ${token}` }
  }
  const site = root.replace("://github.com", "://api.github.com")
  const api = deliver === "gitea_comment" ? "/api/v1" : site.includes("://api.") ? "" : "/api/v3"
  return { url: `${site}${api}/repos/${repo}/issues/${number}/comments`, authorization: `token ${token}` }
}
