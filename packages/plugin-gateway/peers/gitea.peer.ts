import { expect, test } from "bun:test"
import { serve, waitFor } from "@agent-perks/testkit"
import { gatewayProject, HUB, SECRET } from "../src/gateway.fixture.ts"
import { startGitea } from "./gitea.fixture.ts"

test("Gitea opens an issue, OpenCode handles it, and the reply appears as a comment that is not answered", async () => {
  const files = { "src/total.ts": "export const total = (a, b) => a - b" }
  await using project = await gatewayProject({}, { plugins: [HUB], perks: { gateway: true, vibeguard: true }, files })
  const { url, token, api } = await startGitea(project)
  project.env.GITEA_TOKEN = token
  const triage = {
    events: ["issues.opened", "issue_comment.created"],
    prompt: "Answer issue {issue.title}: {comment.body|issue.body}",
    session: "{repository.full_name}#{issue.number}",
    deliver: "gitea_comment",
    deliver_extra: { url },
  }
  project.configure({ routes: { triage, form: { events: ["issues"], prompt: "{issue.title}", deliver_only: true } } })
  await serve(project)

  await api("POST", "/user/repos", { name: "shop" })
  for (const [route, content_type] of [
    ["triage", "json"],
    ["form", "form"],
  ]) {
    const config = { url: `${project.url}/webhooks/${route}`, content_type, secret: SECRET }
    await api("POST", "/repos/owner/shop/hooks", {
      type: "gitea",
      active: true,
      events: ["issues", "issue_comment"],
      config,
    })
  }
  const comments = async (count) =>
    waitFor(async () => {
      await Bun.sleep(200)
      const all = await api("GET", "/repos/owner/shop/issues/1/comments")
      return all.length >= count && all.map(({ body }) => body)
    })

  project.model.script(
    { tool: "grep", args: { pattern: "total" } },
    ({ last }) => `It subtracts: ${last.split(": ").at(-1)}`,
    "Use a plus.",
  )
  await api("POST", "/repos/owner/shop/issues", { title: "Total is wrong ✗ & 1+1", body: "2 and 2 give 0" })
  expect(await comments(1)).toEqual(["<!-- perks-gateway -->\n\nIt subtracts: export const total = (a, b) => a - b"])
  expect(project.model.requests[0].last).toContain("2 and 2 give 0")

  await api("POST", "/repos/owner/shop/issues/1/comments", { body: "How do I fix it?" })
  expect((await comments(3))[2]).toEndWith("Use a plus.")
  expect(new Set(project.model.requests.map(({ sessionID }) => sessionID)).size).toBe(1)
  const store = await project.store()
  expect(store.list({ route: "triage", limit: 9 }).map(({ delivery }) => delivery.event)).toEqual([
    "issue_comment",
    "issues",
  ])
  expect(store.list({ route: "form", limit: 9 })[0].progress.reply.text).toBe("Total is wrong ✗ & 1+1")
})
