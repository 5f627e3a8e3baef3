// Finds, opens and updates a pull request, or GitLab's merge request, through a forge's API.

import type { SafeText } from "@agent-perks/system"
import type { Route } from "../config/load.ts"
import { type Forge, forgeOf, repositoryOf } from "./forge.ts"
import { request } from "./request.ts"

export interface Draft {
  repo: string
  branch: string
  target: string
  title: SafeText
  body: SafeText
}

/** The fields of the forges' answers that we read. GitLab's are the second of each pair. */
interface PullRequest {
  number?: number
  iid?: number
  html_url?: string
  web_url?: string
  created_at: string
  head?: { ref: string; repo?: { id: number } }
  base?: { repo?: { id: number } }
  source_branch?: string
  source_project_id?: number
  target_project_id?: number
}

interface Dialect {
  path: string
  /** The query that lists the open ones, as narrowly as the forge allows. */
  query(draft: Draft): Record<string, string>
  create(draft: Draft): object
  update(draft: Draft): [body: object, method: string]
}

const MAX_PAGES = 100

const DIALECTS: Record<Forge, Dialect> = {
  github: {
    path: "pulls",
    query: ({ repo, branch }) => ({ state: "open", head: `${repo.split("/")[0]}:${branch}` }),
    create: ({ title, body, branch, target }) => ({ title, body, head: branch, base: target, draft: true }),
    update: ({ body }) => [{ body }, "PATCH"],
  },
  gitea: {
    path: "pulls",
    query: () => ({ state: "open", limit: "50" }),
    create: ({ title, body, branch, target }) => ({ title: `WIP: ${title}`, body, head: branch, base: target }),
    update: ({ body }) => [{ body }, "PATCH"],
  },
  gitlab: {
    path: "merge_requests",
    query: ({ branch }) => ({ state: "opened", source_branch: branch }),
    create: ({ title, body, branch, target }) => ({
      title: `Draft: ${title}`,
      description: body,
      source_branch: branch,
      target_branch: target,
    }),
    update: ({ body }) => [{ description: body }, "PUT"],
  },
}

/** Anyone can open a pull request from a fork whose branch has the name of ours. */
const isFor = (branch: string, pull: PullRequest): boolean =>
  (pull.head?.ref ?? pull.source_branch) === branch &&
  (pull.head?.repo?.id ?? pull.source_project_id) === (pull.base?.repo?.id ?? pull.target_project_id)

/** Opens a draft for a branch. If the branch has an open pull request, only its description changes. */
export async function openOrUpdate(route: Route, draft: Draft): Promise<{ url: string; createdAt: number }> {
  const dialect = DIALECTS[forgeOf(route) as Forge]
  const { api, authorization } = repositoryOf(route, draft.repo)
  const call = async <Answer>(path: string, body?: object, method?: string): Promise<Answer> => {
    const headers = [{ authorization }, route.deliver_extra.headers]
    return (await request(`${api}/${dialect.path}${path}`, headers, body, method)).json() as Promise<Answer>
  }
  async function findOpen(): Promise<PullRequest | undefined> {
    for (let page = 1; page <= MAX_PAGES; page++) {
      const pulls = await call<PullRequest[]>(`?${new URLSearchParams({ ...dialect.query(draft), page: `${page}` })}`)
      const ours = pulls.find((pull) => isFor(draft.branch, pull))
      if (ours || pulls.length === 0) return ours
    }
    return undefined
  }

  const open = await findOpen()
  const pull = await (open
    ? call<PullRequest>(`/${open.number ?? open.iid}`, ...dialect.update(draft))
    : call<PullRequest>("", dialect.create(draft)))
  return { url: pull.html_url ?? pull.web_url ?? "", createdAt: Date.parse(pull.created_at) }
}
