// GitHub's and GitLab's side of a pull request, against a stand-in. The real Gitea is among the peer tests.
import { expect, test } from "bun:test"
import { text as readBody } from "node:stream/consumers"
import { listen } from "@agent-perks/testkit"
import { commentTargetOf, isOwnBranch, repositoryOf } from "./forge.ts"
import { openOrUpdate } from "./pull-requests.ts"
import { isCiConfiguration, whyHeld } from "./screen.ts"

const routeOf = (deliver, url) => ({ deliver, deliver_extra: { url, token: "t", headers: {} } })
const draft = { repo: "o/r", branch: "perks/a", target: "main", title: "Fix", body: "Words" }

test.each([
  {
    deliver: "github_pull_request",
    path: "/api/v3/repos/o/r/pulls",
    listed: (repo) => ({
      number: repo,
      html_url: "u",
      head: { ref: "perks/a", repo: { id: repo } },
      base: { repo: { id: 1 } },
    }),
    created: { title: "Fix", body: "Words", head: "perks/a", base: "main", draft: true },
    update: ["PATCH", { body: "Words" }],
  },
  {
    deliver: "gitlab_merge_request",
    path: "/api/v4/projects/o%2Fr/merge_requests",
    listed: (repo) => ({
      iid: repo,
      web_url: "u",
      source_branch: "perks/a",
      source_project_id: repo,
      target_project_id: 1,
    }),
    created: { title: "Draft: Fix", description: "Words", source_branch: "perks/a", target_branch: "main" },
    update: ["PUT", { description: "Words" }],
  },
])(
  "$deliver opens a draft beside a fork's, and then updates its own",
  async ({ deliver, path, listed, created, update }) => {
    const [open, writes] = [[listed(2)], []]
    const forge = await listen(async (request, response) => {
      if (request.method === "GET") return void response.end(JSON.stringify(request.url.endsWith("page=1") ? open : []))
      writes.push([request.url, request.method, JSON.parse(await readBody(request))])
      open.push(listed(1))
      response.end(JSON.stringify(listed(1)))
    })
    const route = routeOf(deliver, forge.url)
    const results = [await openOrUpdate(route, draft), await openOrUpdate(route, draft)]
    await forge.close()
    expect(results.map(({ url }) => url)).toEqual(["u", "u"])
    expect(writes).toEqual([
      [path, "POST", created],
      [`${path}/1`, ...update],
    ])
  },
)

test.each([
  ["github_pull_request", undefined, "https://github.com/o/r.git"],
  ["github_pull_request", "https://acme.ghe.com", "https://acme.ghe.com/o/r.git"],
  ["github_pull_request", "https://api.corp.test/api/v3", "https://api.corp.test/o/r.git"],
  ["gitlab_merge_request", "https://corp.test/gitlab/", "https://corp.test/gitlab/o/r.git"],
])("%s at %s pushes to %s", (deliver, url, expected) => {
  expect(repositoryOf(routeOf(deliver, url), "o/r").git.url).toBe(expected)
})

test("a confidential issue's title is not kept, and the gateway's own branches start no run", () => {
  const target = (issue) =>
    commentTargetOf(routeOf("gitlab_merge_request"), {
      payload: {
        object_kind: "issue",
        project: { path_with_namespace: "o/r" },
        object_attributes: { iid: 3, ...issue },
      },
    })
  expect(target({ title: "A\nB" }).title).toBe("A B")
  expect(target({ title: "A", confidential: true })).toEqual({
    repo: "o/r",
    kind: "issue",
    number: "3",
    confidential: true,
  })
  const ours = { pull_request: { head: { ref: "perks/a" } } }
  const events = [
    ours,
    { ref: "refs/heads/perks/a" },
    { ...ours, comment: { body: "Rename it" } },
    { ref: "refs/heads/main" },
  ]
  expect(events.map(isOwnBranch)).toEqual([true, true, false, false])
})

test("CI configuration is known by its place", () => {
  const pipelines = [
    ".github/workflows/a.yml",
    ".GitHub/CODEOWNERS",
    ".gitlab-ci.yml",
    "a/Jenkinsfile",
    ".drone.star",
    "b/action.yaml",
  ]
  expect(pipelines.filter((path) => !isCiConfiguration(path))).toEqual([])
  expect(["src/github/a.ts", "actions.yml", "docs/ci.md", ".gitignore"].filter(isCiConfiguration)).toEqual([])
})

test("only a secret on a new line, or in a name, holds a change back", async () => {
  const mask = async (text) => text.replace(/(?<=key:\s)\S+|hunter2/g, "[redacted]")
  const check = (before, after, path = "a") =>
    whyHeld({ paths: [path], files: async () => [{ path, before, after }] }, mask)
  expect(await check("key: old\n", "key: old\nmore\n")).toBeUndefined()
  expect(await check("key:\nold\n", "key:\nnew\n")).toContain("holds a secret, in: a")
  expect(await check("", "h\0u\0n\0t\0e\0r\x002\0")).toContain("holds a secret")
  expect(await check("", "", ".github/hunter2")).toBe("the name of one of its files holds a secret")
})
