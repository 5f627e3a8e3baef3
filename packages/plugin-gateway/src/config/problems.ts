import { existsSync } from "node:fs"
import { resolvePath } from "@agent-perks/config"
import { type Env, messageOf } from "@agent-perks/system"
import { mayChangeFiles, routeRules } from "../confine/rules.ts"
import { readList } from "../intake/filters.ts"
import { standardKey } from "../intake/senders/standard.ts"
import type { RouteSettings } from "../settings.ts"
import { forgeOf, opensPullRequests } from "../work/forge.ts"
import type { Filter } from "./filter-schema.ts"

const TOKEN_VARIABLES: Record<string, string[] | undefined> = {
  github: ["GITHUB_TOKEN", "GH_TOKEN"],
  gitea: ["GITEA_TOKEN"],
  gitlab: ["GITLAB_TOKEN"],
}

export function tokenOf(route: RouteSettings, env: Env): string | undefined {
  return route.deliver_extra.token ?? TOKEN_VARIABLES[forgeOf(route) ?? ""]?.map((name) => env[name]).find(Boolean)
}

export function secretProblem({ source, secret = "", topics }: RouteSettings): string | undefined {
  if (source === "sns")
    return topics.length > 0 ? undefined : 'any AWS customer can sign an SNS message, so list your "topics"'
  if (!secret.trim()) return 'it has no secret; set its "secret" or gateway.secret, and any variable that they name'
  if (secret === "INSECURE_NO_AUTH") return "INSECURE_NO_AUTH is not supported; every route needs a real secret"
  if (source === "standard" && !standardKey(secret))
    return "a Standard Webhooks secret is whsec_ or whpk_ and then at least 16 bytes in base64"
  return undefined
}

const listFiles = (filter: Filter): string[] =>
  [filter.all ?? [], filter.any ?? [], filter.not ?? []]
    .flat()
    .flatMap(listFiles)
    .concat(filter.in_file ?? [])

export function filterProblem({ filters, script }: RouteSettings, base: string, env: Env): string | undefined {
  try {
    for (const file of filters.flatMap(listFiles)) readList(resolvePath(file, base, env))
  } catch (error) {
    return messageOf(error)
  }
  const program = script && resolvePath(script, base, env)
  return program && !existsSync(program) ? `its script ${program} does not exist` : undefined
}

function pullRequestProblem(route: RouteSettings): string | undefined {
  if (route.deliver_only || !mayChangeFiles(routeRules(route)))
    return `"${route.deliver}" needs an agent that may edit, as with "toolsets": ["file"]`
  return route.in_place
    ? `"${route.deliver}" pushes the branch of a workspace, so it cannot go with in_place`
    : undefined
}

export function targetProblem(route: RouteSettings): string | undefined {
  const { deliver } = route
  const { url, token } = route.deliver_extra
  if (!deliver || deliver === "log") return undefined
  if (url === "") return "its deliver_extra.url is empty; set any variable that it names"
  if (!url && forgeOf(route) !== "github") return `"${deliver}" needs deliver_extra.url`
  const [variable] = TOKEN_VARIABLES[forgeOf(route) ?? ""] ?? []
  if (variable && !token) return `"${deliver}" needs deliver_extra.token, or ${variable} in the environment`
  return opensPullRequests(route) ? pullRequestProblem(route) : undefined
}
