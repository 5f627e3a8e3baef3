import { expect, test } from "bun:test"
import { askedAbout } from "./asked-about.ts"

const rule = (pattern, action) => ({ permission: "bash", pattern, action })
const LINE = ["git add -A", "rm old", "git push"]

function asked(own, { pluginRules, parent } = {}) {
  const api = {
    agents: async () => [{ name: "build", permission: [rule("*", "allow"), ...own], pluginRules }],
    session: async (id) => (id === "child" ? { id, parentID: "parent" } : { id, permission: parent }),
  }
  return askedAbout(api, { sessionID: "child", agent: "build", permission: "bash", patterns: LINE })
}

test("only the commands that the rules do not allow need approval", async () => {
  expect(await asked([rule("git push *", "ask")])).toEqual(["git push"])
  expect(await asked([rule("*", "ask"), rule("git *", "allow")])).toEqual(["rm old"])
})

test.each(["pluginRules", "parent"])("a stricter rule in %s counts too", async (where) => {
  expect(await asked([rule("git push *", "ask")], { [where]: [rule("rm *", "ask")] })).toEqual(["rm old", "git push"])
})

test("a prompt that no rule explains is about every command", async () => {
  expect(await asked([])).toEqual(LINE)
})
