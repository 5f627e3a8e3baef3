import { expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { tmpdir } from "node:os"
import * as fc from "fast-check"
import { quotingProblem } from "./shell.ts"

const PIECES = ["$(echo ran)", "`echo ran`", "'", '"', "\\", "$x", " ", "\n", "\necho ran", ";", "#", "(", ")", "a"]
const values = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(""))

/** Complete commands that could leave a scanner in the wrong state. */
const PREAMBLES = [
  "",
  "# it's\n",
  ":;# it's\n",
  ": a\\ #b;",
  ": a\\\n#b;",
  ': "\\$(";',
  `: "$(: ')' "(")";`,
  `: \${x:- #};`,
  "(: a);",
  ": <<A <<'B'\n'\nA\n\"\nB\n",
  ": <<A\n\tA\n'\nA\n",
  ": <<-A\n'\n\tA\n",
]
const COMMANDS = [
  "printf '<%s>' KEY",
  "printf '<%s>' 'KEY'",
  `printf '<%s>' "it's KEY"`,
  `printf '%s' "$(printf '<%s>' 'KEY')"`,
  `printf '%s' "$(printf '<%s>' KEY)"`,
  "cat <<END\n<KEY>\nEND",
  "cat <<'END'\n<KEY>\nEND",
  ": # KEY",
]

const run = (command) => execFileSync("/bin/sh", ["-c", command], { cwd: tmpdir(), encoding: "utf8" })

function problemIn(command, value) {
  const start = command.indexOf("KEY")
  return quotingProblem(command, [{ start, end: start + 3, entry: { value, placeholder: "KEY" } }])
}

test("wherever a value is allowed, /bin/sh passes it on unchanged", () => {
  const commands = fc.tuple(fc.constantFrom(...PREAMBLES), fc.constantFrom(...COMMANDS)).map((parts) => parts.join(""))
  fc.assert(
    fc.property(commands, values, (command, value) => {
      fc.pre(problemIn(command, value) === undefined)
      expect(run(command.replace("KEY", () => value))).toBe(run(command).replace("KEY", () => value))
    }),
    { seed: 7, numRuns: 200 },
  )
})

test.each(PREAMBLES)("after %j, a dollar sign is allowed in single quotes and refused outside them", (preamble) => {
  expect(problemIn(`${preamble}echo 'KEY'`, "a$x")).toBeUndefined()
  expect(problemIn(`${preamble}echo KEY`, "a$x")).toContain("the shell would interpret")
})

test("a comment may hold a value unless a line break would end it, or it may not be a comment", () => {
  expect(problemIn(": # KEY", "a$x")).toBeUndefined()
  expect(problemIn(": # KEY", "a\nb")).toContain("here-document")
  expect(problemIn("echo `:;#` KEY", "a$x")).toContain("the shell would interpret")
})
