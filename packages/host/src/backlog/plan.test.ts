import { expect, test } from "bun:test"
import { loadConfig, parseTask } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { addedLimits, commandOf } from "./options.ts"
import { planOf, refuseBadTasks } from "./plan.ts"

const titles = (text) => planOf(text).tasks.map(({ number, line, title }) => `${number}@${line} ${title}`)
const only = (item) => planOf(`- [ ] ${item}\n- [ ] b\n- [ ] c`).tasks[0]

test("each unticked top-level item is a task, with what is indented under it and the text above", () => {
  const { notes, tasks, warnings } = planOf(`# Plan

Rules:
- Use tabs

## Tasks
<!-- - [ ] Hidden -->
1. [X] Old
2. [ ] Add a parser that reads
   dates --max-cost 2
  - [ ] ISO first

   \`\`\`sh
   - [ ] run --force
   \`\`\`

## Later
* [ ] Document it --after 1, 2
* A remark
* [ ]

\`\`\`
- [ ] An example
\`\`\`
`)
  expect(notes).toEqual(["# Plan\n\nRules:\n\n- Use tabs\n\n## Tasks", "## Later"])
  expect(tasks).toMatchObject([
    { number: 2, line: 9, title: "Add a parser that reads dates", task: { limits: { max_cost: 2 } }, notes: [0] },
    { number: 3, line: 18, title: "Document it", after: [2], notes: [0, 1] },
  ])
  expect(tasks[0].detail).toBe("- [ ] ISO first\n\n ```sh\n - [ ] run --force\n ```")
  expect(warnings).toEqual([expect.stringContaining("line 19")])
})

test("a list with no boxes counts whole", () => {
  expect(titles("Do:\r\n\r\n1) One\r\n\t- more\r\n2) [Two](http://example.com)\r\n")).toEqual([
    "1@3 One",
    "2@5 [Two](http://example.com)",
  ])
})

test.each([
  ["Add a --verbose flag", { title: "Add a --verbose flag", task: { text: "Add a `--verbose` flag" } }],
  ["Add --json output to ls --max-turns 5", { title: "Add --json output to ls", task: { limits: { max_turns: 5 } } }],
  ["Support `--dry-run`", { title: "Support `--dry-run`" }],
  ["Explain `--after 3` and “--check”", { after: [], task: { check: undefined } }],
  ['Fix it --after 2 --check "npm t -- --after 9" --after=3', { after: [2, 3], task: { check: "npm t -- --after 9" } }],
  ["Fix it –after 2", { title: "Fix it", after: [2] }],
  ["Fix it\n  - a detail\n\n  --after 3", { after: [3], detail: "- a detail" }],
  ["/loop fix The parser --after 2", { title: "The parser", after: [2], task: { kind: "loop", definition: "fix" } }],
  ["/goal Fix it", { title: "Fix it" }],
  ["/health returns 500", { title: "/health returns 500", task: { kind: "goal" } }],
])("reads %j", (item, expected) => {
  expect({ ...only(item), task: { check: undefined, ...only(item).task } }).toMatchObject(expected)
})

test.each(
  [
    ["", "There is no task"],
    ["- [x] Done", "each item is ticked"],
    [
      "- [ ] a\n- [ ] b --after 3\n- [ ] c --after 2",
      "line 2: These items would wait for ever: 2 waits for 3 waits for 2.",
    ],
    ["- [ ] a --after 1", "line 1: These items would wait for ever"],
    ["\n- [ ] a --after 2", "line 2: --after 2: the list's items are 1 to 1."],
    ["- [ ] a --after b", "--after takes the numbers"],
    ["- [ ] a --afer 2\n- [ ] b", 'did you mean "--after"'],
    ["- [ ] a\n- [ ] b --max-cots 2", 'line 2: Unknown flag --max-cots; did you mean "--max-cost"'],
    ["- [ ] a --timeout 5m", "line 1: Unknown flag --timeout"],
    ["- [ ] --max-cost 2", "does not say what to do"],
    ["- [ ] a\n-[ ] b", "line 2: That is not quite a box"],
    ["- [ ] a\n- [] b", "line 2: That is not quite a box"],
    ["- [ ] a\n\x1b[32m- [ ] b\x1b[0m", "line 2: It has a colour code"],
    ["- [ ] a\n".repeat(501), "line 501: A backlog takes 500 tasks"],
    ["x".repeat(2 ** 20 + 1), "at most 1 MiB"],
  ].map(([text, problem]) => [problem, text]),
)("refuses a list with: %s", (problem, text) => {
  expect(() => planOf(text)).toThrow(problem)
})

test("refuses a limit or a name that the goal or loop would refuse", async () => {
  const definitions = { tidy: { steps: [{ name: "tidy", prompt: "Tidy up." }] } }
  await using sandbox = await createSandbox({ files: { "tfcode.json": { loops: { definitions } } } })
  const config = await loadConfig({ directory: sandbox.directory, env: sandbox.env })
  const second = (item) => refuseBadTasks(planOf(`- [ ] /loop tidy The parser\n- [ ] ${item}`), config)
  await second("/loop fix The parser")
  await expect(second("b --max-minutes 0")).rejects.toThrow("line 2: --max-minutes 0")
  await expect(second("/loop fxi The parser")).rejects.toThrow('line 2: There is no loop "fxi"; did you mean "fix"?')
  await expect(second("/loop status")).rejects.toThrow('line 2: There is no loop "status"')
  await expect(second("/loop fix --after 1")).rejects.toThrow("line 2: Say what the loop is to do")
})

test.each([
  ["/loop fix The parser\n  - Keep the old format.", { text: "The parser\n\n- Keep the old format." }],
  [
    'Fix it --check "make test"\n  - Try --max-cost 9 and --force.\n  - Then stop.',
    { text: "Fix it\n\n- Try `--max-cost` 9 and `--force`.\n- Then stop.", check: "make test", limits: {} },
  ],
  [`Fix it\n  - ${"long ".repeat(5000)}`, { text: "Fix it" }],
  ["History --max-cost 2", { text: "History.", limits: { max_cost: 2 } }],
])("the goal or loop gets an item's detail as text, if it can hold that (%#)", (item, expected) => {
  const { text, check, limits, error } = parseTask(commandOf(only(item)))
  expect({ text, check, limits, error }).toEqual({ limits: {}, ...expected })
})

test("a task gets the limits of a night, unless its item or the settings name their own", async () => {
  const quick = { max_minutes: 5, steps: [{ name: "tidy", prompt: "Tidy up." }] }
  const settings = { goal: { max_turns: 3 }, loops: { definitions: { quick } } }
  await using sandbox = await createSandbox({ files: { "tfcode.json": settings } })
  const config = await loadConfig({ directory: sandbox.directory, env: sandbox.env })
  const items = ["Fix it", "Fix it --max-minutes 9", "/loop fix It", "/loop quick It"]
  expect(items.map((item) => addedLimits(only(item), {}, config))).toEqual([
    " --max-minutes 120",
    "",
    " --max-minutes 120",
    "",
  ])
  expect(addedLimits(only("/loop quick It"), { timeoutMs: 1_800_000 }, config)).toBe(" --max-minutes 30")
})

test("each task is found on its line, however the list is laid out", () => {
  const item = fc.record({
    bullet: fc.constantFrom("-", "*", "+", "1.", "10)"),
    box: fc.constantFrom("[ ]", "[x]", "[X]"),
    title: fc.constantFrom("Same", "Fix *it*", "Ünï 日本", "a < b"),
    below: fc.constantFrom([], [""], ["    - [ ] Same"], ["", "    Same", ""], ["", "## More", ""], ["\t- tab"]),
  })
  fc.assert(
    fc.property(fc.array(item, { minLength: 1, maxLength: 12 }), fc.constantFrom("\n", "\r\n"), (items, end) => {
      const [lines, expected] = [["- [ ] First", ""], ["1@1 First"]]
      for (const [index, { bullet, box, title, below }] of items.entries()) {
        if (box === "[ ]") expected.push(`${index + 2}@${lines.length + 1} ${title}`)
        lines.push(`${bullet} ${box} ${title}`, ...below)
      }
      expect(titles(lines.join(end))).toEqual(expected)
    }),
    { seed: 1, numRuns: 300 },
  )
})
