import { dig, oneLine } from "@agent-perks/system"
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

export type Forge = "github" | "gitea" | "gitlab"

export const forgeOf = ({ deliver }: RouteSettings): Forge | undefined =>
  /^(git[a-z]+)_/.exec(String(deliver))?.[1] as Forge | undefined

/** A route that opens pull requests comments too, on the issue. */
export const postsComments = (route: RouteSettings): boolean => forgeOf(route) !== undefined

export const opensPullRequests = ({ deliver }: RouteSettings): boolean => String(deliver).endsWith("_request")

/** A route that answered the pull requests and pushes of the gateway with more of them would never stop. */
export function isOwnBranch(payload: unknown): boolean {
  if (textAt(payload, "comment", "body") ?? textAt(payload, "review", "state")) return false
  const branch =
    textAt(payload, "pull_request", "head", "ref") ??
    textAt(payload, "object_attributes", "source_branch") ??
    textAt(payload, "ref")
  return /^(refs\/heads\/)?perks\//.test(branch ?? "")
}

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
export const isRepo = (repo = ""): boolean =>
  repo.split("/").every((part) => /^[\w.-]+$/.test(part) && !/^\.\.?$/.test(part))

export function isCommentTarget(item: Partial<CommentTarget> | undefined): item is CommentTarget {
  return /^\d{1,18}$/.test(item?.number ?? "") && isRepo(item?.repo)
}

/** What a pull request may say of the issue that it is for. */
function subjectIn(payload: unknown): Pick<CommentTarget, "title" | "confidential"> {
  const places = ["issue", "pull_request", "merge_request", "object_attributes"]
  if (places.some((place) => dig(payload, [place, "confidential"]) === true)) return { confidential: true }
  const title = places.map((place) => textAt(payload, place, "title")).find(Boolean)
  return title ? { title: oneLine(title, 200) } : {}
}

/** The issue or pull request to comment on, if the event names one. To open a pull request, a repository is enough. */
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
  if (!opensPullRequests(route)) return isCommentTarget(item) ? item : undefined
  if (isCommentTarget(item)) return { ...item, ...subjectIn(payload) }
  return repo && isRepo(repo) ? { repo, kind: "issue", number: "" } : undefined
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

export interface Repository {
  /** Its address in the forge's API, and the `Authorization` header for that. */
  api: string
  authorization: string
  /** The same two for git. */
  git: { url: string; authorization: string }
}

/** The host always comes from the config, so that an event cannot redirect the token. */
export function repositoryOf(route: RouteSettings, repo: string): Repository {
  const { url = "https://api.github.com", token } = route.deliver_extra
  const [forge, root] = [forgeOf(route), url.replace(/(\/api\/v\d)?\/*$/, "")]
  const login = btoa(`${forge === "gitlab" ? "oauth2" : "x-access-token"}:${token}`)
  const gitAt = (site: string): Repository["git"] => ({ url: `${site}/${repo}.git`, authorization: `Basic ${login}` })
  if (forge === "gitlab")
    return {
      api: `${root}/api/v4/projects/${encodeURIComponent(repo)}`,
      authorization: `Bearer ${token}`,
      git: gitAt(root),
    }
  const api = forge === "gitea" ? `${root}/api/v1` : githubApi(url, root)
  const site = api.startsWith(`${root}/api/`) ? root : api.replace("://api.", "://")
  return { api: `${api}/repos/${repo}`, authorization: `token ${token}`, git: gitAt(site) }
}

export function commentEndpoint(
  route: RouteSettings,
  { repo, number, kind }: CommentTarget,
): { url: string; authorization: string } {
  const { api, authorization } = repositoryOf(route, repo)
  const notes = `${kind === "pull" ? "merge_requests" : "issues"}/${number}/notes`
  return { url: `${api}/${forgeOf(route) === "gitlab" ? notes : `issues/${number}/comments`}`, authorization }
}
