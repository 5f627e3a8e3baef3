import { afterAll, expect, setDefaultTimeout, test } from "bun:test"
import { readFlags } from "./command.ts"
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
  expect(readFlags(`Go --check "grep \\"a b\\" c"`)).toEqual({ text: "Go", check: 'grep "a b" c', limits: {} })
  for (const flag of ["--check", "—check"])
    expect(readFlags(`${flag}='npm test' Go`)).toEqual({ text: "Go", check: "npm test", limits: {} })
  expect(readFlags("Document `--check`")).toEqual({ text: "Document `--check`", limits: {} })
  for (const text of ["Go --check npm test", 'Go --check ""']) expect(() => readFlags(text)).toThrow("in quotes")
  expect(() => readFlags("Go --check")).toThrow("needs a value")
  expect(() => readFlags('Go --check "a" --check "b"')).toThrow("twice")
})

test("a limit's flag is honoured or refused, and never becomes part of the task", async () => {
  expect(() => readFlags("X --max-minutes 120 --max-turns 40")).toThrow(/Unknown flag --max-turns.*--max-minutes/)
  expect(() => readFlags("X --max-minutes 0")).toThrow("--max-minutes 0")
  const { outcome, reason, requests } = await opencode.walk("thrifty Go --max-cost 0.0003", [next(), done()])
  expect([outcome, reason]).toEqual(["budget", expect.stringContaining("$0.0003")])
  expect(requests[0].system).not.toContain("--max-cost")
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
