import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { takeCheck } from "./command.ts"
import { APPROVE, done, next, startLoops } from "./loops.fixture.ts"
import { withReadyLoops } from "./ready.ts"
import { settingsSchema } from "./settings.ts"

setDefaultTimeout(120_000)

const opencode = await startLoops("hub")
afterAll(() => opencode.dispose())
const bash = (command) => ({ tool: "bash", args: { command, description: "run" } })

test("the ready loops are valid, and a user's definition of the same name wins", () => {
  const settings = withReadyLoops(
    settingsSchema.parse({ definitions: { fix: { steps: [{ name: "a", prompt: "b" }] } } }),
  )
  expect(settingsSchema.parse(settings)).toEqual(settings)
  expect([Object.keys(settings.definitions), settings.definitions.fix.steps.length]).toEqual([
    ["fix", "feature", "review"],
    1,
  ])
})

test("--check is read at either end, and never guessed at", () => {
  expect(takeCheck(`Go --check "grep \\"a b\\" c"`)).toEqual({ task: "Go", check: 'grep "a b" c' })
  expect(takeCheck("--check='npm test' Go")).toEqual({ task: "Go", check: "npm test" })
  expect(takeCheck("Document `--check`")).toEqual({ task: "Document `--check`", check: undefined })
  for (const text of ["Go --check npm test", "Go --check", 'Go --check ""', 'Go --check "a" --check "b"'])
    expect(() => takeCheck(text)).toThrow("in quotes")
})

test("fix needs no config, its --check comes before the reviewer, and there is one system message", async () => {
  // The verdict counts although a tag of another plugin's follows it.
  const tagged = `${APPROVE}\n<id>m0007</id>`
  const script = [next(), next(), next(), bash("touch größe"), next(), next(), tagged, "Fixed."]
  const { outcome, requests } = await opencode.walk('fix the sum --check "test -e größe"', script)
  expect([outcome, requests.length]).toEqual(["done", 8])
  expect(requests[3].raw).toContain("exited with 1")
  expect(requests[3].raw).toContain("failed. Fix the cause, not the check")
  expect(requests[3].raw).not.toContain("asks for changes")
  expect(requests[6].raw).toContain("?? größe")
  expect(JSON.parse(requests[0].raw).messages.filter(({ role }) => role === "system")).toHaveLength(1)
})

test("a loop is not done if the agent breaks its check after loop_done", async () => {
  const first = [bash("touch made"), next(), done(), bash("rm made"), "Done."]
  const { outcome, requests } = await opencode.walk("checked it", [
    ...first,
    bash("touch made"),
    next(),
    done(),
    "Done.",
  ])
  expect([outcome, requests.length]).toEqual(["done", 9])
  expect(requests[5].raw).toContain("fails on the files as you left them")
})
