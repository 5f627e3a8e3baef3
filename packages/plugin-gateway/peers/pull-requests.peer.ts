import { afterAll, expect, test } from "bun:test"
import { readOutcomes } from "@agent-perks/ledger"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject, HUB, SECRET } from "../src/gateway.fixture.ts"
import { startGitea } from "./gitea.fixture.ts"

const PASSWORD = "plum-Harbor-5521-quill"
const files = {
  "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
  ".gitignore": ".env\ntfcode.json\n",
  ".env": `VAULT_PASSWORD=${PASSWORD}\n`,
  "total.txt": "a - b\n",
}
const project = await gatewayProject(
  {},
  { plugins: [HUB], perks: { gateway: true, vibeguard: true, goal: true, sandbox: true }, files },
)
afterAll(() => project.dispose())
const { url, token, api } = await startGitea(project)
const { model } = project

async function sh(script) {
  const { exitCode, stdout, stderr } = await project.spawn(["sh", "-ec", script]).exited
  if (exitCode !== 0) throw new Error(`${script}: ${stderr}`)
  return stdout
}
await api("POST", "/user/repos", { name: "shop", private: true, default_branch: "main" })
const remote = `${url.replace("//", `//owner:${token}@`)}/owner/shop.git`
await sh(`git add -A; git commit -qm Start; git push -q ${remote} HEAD:refs/heads/main`)

project.env.GITEA_TOKEN = token
const fix = {
  events: ["issues.opened", "pull_request.opened"],
  prompt: `/goal Fix {issue.title} --check "grep -n + total.txt; ! env | grep ^GITEA_"`,
  toolsets: ["file"],
  max_cost: 0.002,
  deliver: "gitea_pull_request",
  deliver_extra: { url },
}
project.configure({ routes: { fix }, max_deliver_attempts: 1 })
await project.start()
const config = { url: `${project.url}/webhooks/fix`, content_type: "json", secret: SECRET }
await api("POST", "/repos/owner/shop/hooks", {
  type: "gitea",
  active: true,
  events: ["issues", "pull_request"],
  config,
})

const write = (filePath, content) => ({ tool: "write", args: { filePath, content } })
const DONE = "It adds now.\n[goal:complete]"
const records = () => readOutcomes({ env: project.env }).filter(({ kind }) => kind === "delivery")
const get = (path) => api("GET", `/repos/owner/shop${path}`)
const comments = async (number) => (await get(`/issues/${number}/comments`)).map(({ body }) => body)
const onForge = (script) => sh(`git fetch -q ${remote} perks/fix-issue-1; ${script}`)

/** Plays one delivery, which `start` causes, and returns its record. */
async function delivery(start, ...script) {
  const before = records().length
  model.script(...script)
  const started = await start()
  await waitFor(() => records().length > before, "the delivery's end", 100_000)
  return {
    ...records()
      .toSorted((a, b) => a.at.localeCompare(b.at))
      .at(-1),
    issue: started.number,
  }
}
const open = (title) => () => api("POST", "/repos/owner/shop/issues", { title, body: "Please" })
let first = {}
const again = () => project.cli("replay", first.id, "--rerun")

test("an issue becomes a draft with the check's result and the cost, and the issue links to it", async () => {
  project.write({ "total.txt": "my own unfinished edit\n" })
  first = await delivery(open("Total is wrong"), write("total.txt", "a + b\n"), DONE)

  const [pull, ...others] = await get("/pulls")
  expect([first.outcome, first.reason, others]).toEqual(["done", `The change is in ${pull.html_url}`, []])
  expect(pull).toMatchObject({ title: "WIP: Total is wrong (#1)", draft: true, base: { ref: "main" } })
  expect(pull.body).toMatch(/^<!--.*-->\s+Passes: /)
  expect(pull.body).toMatch(/Closes #1\.[\s\S]*\$0\.0006[\s\S]*` passed\.\n {4}1:a \+ b[\s\S]*It adds now\.$/)
  expect(await comments(1)).toEqual([expect.stringContaining(pull.html_url)])
  expect(await onForge("git show FETCH_HEAD:total.txt")).toBe("a + b\n")
  expect(project.read("total.txt")).toBe("my own unfinished edit\n")
  expect(model.requests.map(({ raw }) => raw).join()).not.toContain(token)
})

test("a redelivery updates that one, and publishes none of the user's unpushed commits", async () => {
  await sh("git checkout -q total.txt; echo private > plans.txt; git add plans.txt; git commit -qm Plans")
  await delivery(again, write("total.txt", "b + a\n"), DONE)

  const pulls = await get("/pulls?state=all")
  expect(pulls.map(({ body }) => body)).toEqual([expect.stringMatching(/1:b \+ a[\s\S]*nothing has checked exactly/)])
  expect(await comments(1)).toHaveLength(1)
  expect(await onForge("git log --format=%s FETCH_HEAD; git show FETCH_HEAD:total.txt")).toBe(
    "Make the agent's change for #1\nStart\nb + a\n",
  )
  expect(await onForge("git ls-tree --name-only FETCH_HEAD")).not.toContain("plans.txt")
})

test("a person's commit on the branch is not overwritten", async () => {
  await onForge(`git push -q ${remote} $(git commit-tree -m Mine -p FETCH_HEAD FETCH_HEAD^{tree}):perks/fix-issue-1`)
  const record = await delivery(again, write("total.txt", "a + b + 0\n"), DONE)
  expect(record).toMatchObject({ outcome: "needs-you", reason: expect.stringContaining("someone else has pushed") })
  expect(await onForge("git log -1 --format=%s FETCH_HEAD")).toBe("Mine\n")
})

test.each([
  ["a secret", write("notes.txt", `It is ${btoa(`app:${PASSWORD}`)}\n`), "holds a secret, in: notes.txt"],
  ["CI configuration", write(".gitea/workflows/a.yml", "on: push\n"), "CI configuration: .gitea/workflows/a.yml"],
])("a change with %s is not pushed, and needs a person", async (title, call, reason) => {
  const record = await delivery(open(title), call, DONE)
  expect(record).toMatchObject({ outcome: "needs-you", reason: expect.stringContaining(reason), change: { files: 1 } })
  expect((await get("/branches")).map(({ name }) => name).sort()).toEqual(["main", "perks/fix-issue-1"])
  expect(await comments(record.issue)).toEqual([expect.stringContaining("a maintainer has to look")])
})

test("a push that has failed is replayed with no new run", async () => {
  const protection = { rule_name: "perks/*", enable_push: false }
  await api("POST", "/repos/owner/shop/branch_protections", protection)
  const failed = await delivery(open("Later"), write("total.txt", "a + b + 1\n"), DONE)
  expect(failed).toMatchObject({ outcome: "failed", reason: expect.stringContaining("git push failed") })

  await api("PATCH", "/repos/owner/shop/branch_protections/perks%2F*", { enable_push: true })
  const asked = model.requests.length
  await delivery(() => project.cli("replay", failed.id))
  const pull = (await get("/pulls")).find(({ title }) => title.includes("Later"))
  expect([pull.body, model.requests.length]).toEqual([expect.stringMatching(/\$0\.0006[\s\S]*1:a \+ b \+ 1/), asked])
})

test("a run that gives up says so on the issue", async () => {
  const blocked = await delivery(open("Unclear"), "Which total?\n[goal:blocked]")
  expect(await comments(blocked.issue)).toEqual([expect.stringMatching(/gave up on this \(blocked\).*Which total/s)])

  const writes = Array.from({ length: 9 }, (_, index) => write(`try-${index}.txt`, "not yet\n"))
  const spent = await delivery(open("Costly"), ...writes)
  expect(await comments(spent.issue)).toEqual([expect.stringContaining("gave up on this (out of budget)")])
  expect(await get("/pulls?state=all")).toHaveLength(2)
})
