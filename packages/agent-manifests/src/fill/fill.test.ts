import { expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { tmpdir } from "node:os"
import * as fc from "fast-check"
import { checkUrl, fillRequest } from "./request.ts"
import { commandValues, prepareCommand } from "./shell.ts"

const PIECES = [
  "$(echo ran)",
  "`echo ran`",
  "'",
  '"',
  "\\",
  "$&",
  "$HOME",
  " ",
  "\n",
  "*",
  ";",
  "{{v}}",
  "{env:KEY}",
  "é",
]
const awkward = fc
  .array(fc.constantFrom(...PIECES, "/", "?", "#", "&", "@", "%2e", "<", "a"), { minLength: 1 })
  .map((all) => all.join(""))

function run(command, value) {
  const prepared = prepareCommand(command)
  const env = commandValues(prepared, () => value)
  return execFileSync("/bin/sh", ["-c", prepared.script], { env, cwd: tmpdir(), encoding: "utf8" })
}

test.each([
  ["printf '<%s>' {{v}}", "<V>"],
  [`printf '<%s>' "a {{v}} b"`, "<a V b>"],
  [`printf '<%s>' 'a {{ v }} b'`, "<a V b>"],
  [`printf '<%s>' "it's {{v}}" 'say "{{v}}"'`, `<it's V><say "V">`],
  [`printf '%s' "$(printf '<%s>' {{v}} "{{v}}") {{v}}"`, "<V><V> V"],
  [`# it's a comment\nx={{v}}; (printf '<%s>' "$x" \\" 2>&1 {{v}})`, '<V><"><V>'],
  [`printf '<%s>' "\${{v}}" \${{v}} '{{.State}}'`, "<$V><$V><{{.State}}>"],
  ["printf '<%s>' a\\ #{{v}}", "<a #V>"],
  [`/bin/sh -c 'printf "<%s>" "$1"' sh {{v}}`, "<V>"],
])("in %j a value is one piece of data", (command, expected) => {
  fc.assert(
    fc.property(awkward, (value) => void expect(run(command, value)).toBe(expected.replaceAll("V", () => value))),
    { seed: 7, numRuns: 15 },
  )
})

test.each([
  "{{v}} x",
  "A=1 env {{v}}",
  "true && {{v}}",
  "eval echo {{v}}",
  `sh -c "echo {{v}}"`,
  `/usr/bin/python3 -c 'print("{{v}}")'`,
  "echo $((1 + {{v}}))",
  "echo `echo {{v}}`",
  "cat <<E\n{{v}}\nE",
  `echo \${x:-{{v}}}`,
  "timeout -k 1 5 {{v}}",
  "sudo -u me /usr/bin/env -i {{v}}",
  "2>/dev/null {{v}}",
  "timeout 5 ssh box ls {{v}}",
  "\\eval {{v}}",
  `bash -c -- "echo {{v}}"`,
  `docker exec box sh -ec "echo {{v}}"`,
  `node --eval="{{v}}"`,
  `python3 -c"{{v}}"`,
  "python3 {{v}}",
  `\${SHELL:-/bin/sh} -c {{v}}`,
  "echo {{v}} $((1)) | sh",
  ". {{v}}",
  `sh -c "$(echo {{v}})"`,
  "$(echo {{v}})",
  "echo {{v}} | sh",
  "echo {{v}} | base64 -d |\n sudo bash -s; true",
  `awk -F , '/{{v}}/' file`,
  `sed -n 's/a/{{v}}/p'`,
  `sed -e p -e 's/a/{{v}}/'`,
  "LD_PRELOAD={{v}} ls",
  "export PATH=bin:{{v}}",
])("%j is refused, since its value would be code", (command) => {
  expect(() => prepareCommand(command)).toThrow("cannot be kept as data")
})

test.each([
  "timeout {{v}} ls {{v}}",
  "command -v {{v}}",
  "sudo -u {{v}} ls",
  "python3 -m pytest -k {{v}}",
  "bun test {{v}}",
  "grep node {{v}}",
  "ls > {{v}}",
  "NAME={{v}} make",
  `x=$(echo {{v}}); echo "$x"`,
  "echo {{v}} | python3 scripts/x.py",
  "echo {{v}} || sh",
  "echo {{v}}; echo ls | sh",
  `awk -v word={{v}} '$1 == word' {{v}}`,
  "sed -n -e 1p {{v}}",
  "sed -E 's/a/b/' {{v}}",
])("%j is accepted", (command) => {
  expect(prepareCommand(command).names).toEqual(["v"])
})

test("a value too large for a variable is pointed to stdin", () => {
  expect(() => run("echo {{v}}", "x".repeat(140_000))).toThrow("stdin")
})

const request = (action, value, env = { KEY: "k" }) =>
  fillRequest({ url: "http://127.0.0.1/", ...action }, { lookup: () => value, env })

test("in a URL and in a body, a value arrives as it was", () => {
  fc.assert(
    fc.property(awkward, (value) => {
      const url = new URL(request({ url: "http://127.0.0.1:81/a/x{{v}}?q={{v}}&k={env:KEY}" }, value).url)
      expect([url.host, ...url.pathname.split("/").map(decodeURIComponent)]).toEqual([
        "127.0.0.1:81",
        "",
        "a",
        `x${value}`,
      ])
      expect(Object.fromEntries(url.searchParams)).toEqual({ q: value, k: "k" })
      for (const body of ['{"a": "\\"{{v}}", "b": {{v}}}', { a: '"{{v}}', b: "{{v}}" }])
        expect(JSON.parse(request({ body }, value).body)).toEqual({ a: `"${value}`, b: value })
      expect([...new URLSearchParams(request({ body: "a={{v}}" }, value).body)]).toEqual([["a", value]])
    }),
    { seed: 7 },
  )
  expect(request({ body: { n: "{{v}}" } }, 3).body).toBe('{"n":3}')
})

test("a value can change neither the host, nor the path above it, nor another header", () => {
  for (const url of ["{{v}}", "http://{{v}}/", "http://127.0.0.1{{v}}", "http://127.0.0.1:{{v}}/", "{env:KEY}{{v}}"])
    expect(() => checkUrl(url)).toThrow("could change the host")
  expect(() => request({ url: "{env:KEY}/{{v}}" }, "localhost", { KEY: "http:/" })).toThrow("fixed host")
  expect(() => request({ url: "http://127.0.0.1/a/{{v}}/b" }, "..")).toThrow("change the path")
  expect(() => request({ headers: { a: "{{v}}" } }, "x\r\nb: y")).toThrow("one line")
  expect(() => request({ headers: { a: "{env:NONE}" } })).toThrow("{env:NONE} is not set")
})
