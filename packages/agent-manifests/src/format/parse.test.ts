import { expect, setDefaultTimeout, test } from "bun:test"
import { Ajv } from "ajv"
import * as fc from "fast-check"
import published from "../../plugin.schema.json"
import { before, COMMIT_GUARD, fileOf, withRules, withTool } from "../manifests.fixture.ts"
import { parseManifest } from "./parse.ts"
import { editorSchema, HOOK_NAMES, HOOKS } from "./schema.ts"

setDefaultTimeout(120_000)

const errorsOf = (manifest) =>
  parseManifest(typeof manifest === "string" ? manifest : JSON.stringify(manifest), "/p/.tfcode/plugin/one").errors
const block = { type: "block" }
const response = { type: "response", text: "" }
const named = (id, more) => ({ name: "one", tools: { [id]: { description: "d", handler: response, ...more } } })
const setting = (name) => withRules("shell.env", { action: { type: "set", env: { [name]: "x" } } })

test.each([
  [{}, "name: is missing"],
  [{ name: "One" }, "a-z, 0-9 and -"],
  [{ name: "a".repeat(65) }, "1 to 64"],
  [{ name: "two" }, 'must be "one", like its folder'],
  [{ name: "one", hook: {} }, 'unknown field "hook"; did you mean "hooks"?'],
  [withRules("tool.execute.befor"), 'unknown hook "tool.execute.befor"; did you mean "tool.execute.before"?'],
  [{ name: "one", hooks: { event: {} } }, "must be a list"],
  [named("bash"), "cannot be shadowed"],
  ...["shell", "subagent", "patch", "execute", "browser_navigate", "opencode_models"].map((name) => [
    named(name),
    "cannot be shadowed",
  ]),
  [named("Plugin_Manage"), "cannot be shadowed"],
  [named("has space"), "a tool's name"],
  [named("a", { parameters: { type: "string" } }), 'parameters.type: must be "object"'],
  [named("a", { parameters: { type: "object", requried: [] } }), 'unknown keyword: "requried"'],
  [named("a", { parameters: { type: "object", properties: { a: { type: "text" } } } }), "properties/a/type"],
  [named("a", { handler: block }), '"block" is not supported here'],
  [withTool({ type: "response", text: "{{valeu}}" }), 'did you mean "value"?'],
  [withTool({ type: "http", url: "ftp://x/" }), "must begin with http"],
  [withTool({ type: "http", url: "http://x/", method: "get", body: "a" }), "has no body"],
  [withTool({ type: "http", url: "http://x/", body: { chat: { id: 2 ** 62 } } }), "put it in quotes"],
  [before({}), "tool.execute.before[0].action"],
  [before({ action: { type: "blok" } }), 'did you mean "block"?'],
  [before({ action: { ...block, text: "x" } }), 'unknown field "text"; known: type, message'],
  [before({ match: { role: "user" }, action: block }), 'this hook has no match field "role"'],
  [before({ match: { tool: "Bash" }, action: block }), 'did you mean "bash"?'],
  [before({ match: { tool: "shell" }, action: block }), 'did you mean "bash"?'],
  [before({ match: { tool: "edit", regex: { file_path: "x" } }, action: block }), 'did you mean "filePath"?'],
  [before({ match: { tool: "bash" }, action: { type: "transform", path: "cmd", find: "a", replace: "" } }), '"cmd"'],
  [before({ match: { tool: "edit|write" }, action: block }), "one exact id"],
  [before({ match: { regex: { command: "(?=x)" } }, action: block }), "no lookaround"],
  [before({ action: { type: "shell", command: ":", append: true } }), "have text to add to"],
  [withRules("event", { match: { type: "session.idel" }, action: { type: "shell", command: ":" } }), '"session.idle"'],
  [
    withRules("tool.execute.after", { action: { type: "transform", path: "x", find: "a", replace: "" } }),
    "output, title",
  ],
  ['{\n  "name": "one",\n  "enabled": "yes"\n}', "one/plugin.json:3:3: enabled:"],
  ['{ "name": "one", "name": "one" }', "given twice"],
  [`{ "name": ${"[".repeat(200_000)}`, "nested too deeply"],
  [`"${"x".repeat(2 ** 20)}"`, "is over"],
])("error %# is reported", (manifest, message) => {
  expect(errorsOf(manifest).join("\n")).toContain(message)
})

test("each action is accepted in the hooks that support it, and in no other", () => {
  const actions = [
    block,
    response,
    { type: "shell", command: ":" },
    { type: "http", url: "http://127.0.0.1/" },
    { type: "append", text: "a" },
    { type: "set", env: {} },
  ]
  for (const hook of HOOK_NAMES)
    for (const action of actions) {
      const expected = HOOKS[hook].actions.includes(action.type)
        ? []
        : [expect.stringContaining("is not supported here")]
      expect(errorsOf(withRules(hook, { action }))).toEqual(expected)
    }
})

test("variables that inject code cannot be set, and ordinary ones can", () => {
  for (const name of "SHELL HOME PATH Path BASH_ENV LD_PRELOAD NODE_OPTIONS BUN_OPTIONS GIT_SSH_COMMAND PERKS_UNATTENDED".split(
    " ",
  ))
    expect(errorsOf(setting(name))[0]).toContain("is protected")
  for (const name of "CARGO_TERM_COLOR NODE_ENV CI GIT_AUTHOR_NAME PYTHONUNBUFFERED DATABASE_PATH".split(" "))
    expect(errorsOf(setting(name))).toEqual([])
})

test("comments, trailing commas, CRLF and a draft-07 schema are fine", () => {
  expect(errorsOf('{\r\n  // mine\r\n  "name": "one",\r\n}')).toEqual([])
  const parameters = { $schema: "http://json-schema.org/draft-07/schema#", type: "object", definitions: {} }
  expect(errorsOf(named("a", { parameters }))).toEqual([])
})

test("any JSON in any place gives errors or a manifest, never an internal error", () => {
  const places = [
    (value) => ({ name: "one", tools: value }),
    (value) => named("a", { handler: value }),
    (value) => before(value),
    (value) => before({ match: value, action: value }),
  ]
  fc.assert(
    fc.property(fc.constantFrom(...places), fc.jsonValue(), (place, value) =>
      errorsOf(place(value)).every((error) => /^one\/plugin\.json|^and \d+ more/.test(error)),
    ),
    { seed: 7 },
  )
})

test("the published schema is current (bun run schema), and validates manifests correctly in an editor", () => {
  expect(published).toEqual(editorSchema())
  const validate = new Ajv({ strict: false }).compile(published)
  expect(validate(COMMIT_GUARD[fileOf("commit-guard")])).toBe(true)
  expect(validate(withRules("event", { action: block }))).toBe(false)
})
