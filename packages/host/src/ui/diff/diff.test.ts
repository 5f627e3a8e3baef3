import { expect, setDefaultTimeout, test } from "bun:test"
import { openLedger, readRow, recordOutcome, updateDetails } from "@agent-perks/ledger"
import { createSandbox } from "@agent-perks/testkit"
import { diffView } from "./view.ts"

setDefaultTimeout(60_000)

/** The page's markup for what `script` changes. */
async function markupFor(files, script) {
  await using sandbox = await createSandbox({
    files: { "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n", ...files },
  })
  const commit = "git add -A; git commit -qm Step"
  const steps = `${commit}; git rev-parse HEAD; ${script}; ${commit}; git branch perks/run`
  const base = (await sandbox.spawn(["sh", "-ec", steps]).exited).stdout.trim()
  const { env, directory } = sandbox
  const ledger = openLedger(env)
  const { run } = recordOutcome({ kind: "run", name: "Work", directory, outcome: "done", reason: "" }, env)
  updateDetails(ledger, run, { change: { branch: "perks/run", base, others: [] } })
  return String(await diffView(ledger, { row: readRow(ledger, run) }))
}

const textOf = (markup) =>
  markup
    .replace(/<\/?mark>/g, "")
    .replace(/<[^>]*>/g, " ")
    .replace(/\s+/g, " ")
    .trim()
/** Each file that is shown, as its heading and its lines. */
const filesIn = (markup) =>
  markup
    .split("<details")
    .slice(1)
    .map((part) => textOf(`<${part}`))

test("every kind of change is shown under its own name, whatever its name and its lines look like", async () => {
  const markup = await markupFor(
    { "mode.sh": "x\n", "old name": "moved\n", "query.sql": "-- a/comment\nkept\n", swapped: "file\n", "z-gone": "" },
    String.raw`chmod +x mode.sh; mv "old name" "new b name"; rm swapped z-gone; ln -s mode.sh swapped
      printf '++ b/other\nkept' > query.sql; printf 'one\rdiff --git a/x b/x\r' > cr; printf '\0' > 'é"q'
      echo tab > "$(printf 'a\tb')"; mkdir b; printf '\0\1' > 'b/x and y'; echo '<img src=x>' > '<b>'`,
  )
  expect(filesIn(markup)).toEqual([
    "&lt;b&gt; new +1 −0 1 &lt;img src=x&gt;",
    "a b new +1 −0 1 tab",
    "b/x and y new, binary +0 −0",
    "cr new +1 −0 1 one&lt;U+000d&gt;diff --git a/x b/x ␍ No newline at end of file",
    "mode.sh executable +0 −0",
    "new b name was old name +0 −0",
    expect.stringMatching(/^query.sql \+2 −2 1 -- a\/comment 2 kept .*other 2 kept No newline/),
    "swapped deleted +0 −1 1 file",
    "swapped new, link +1 −0 1 mode.sh No newline at end of file",
    "z-gone deleted +0 −0",
    "é&quot;q new, binary +0 −0",
  ])
})

test("all files are listed, and generated and very long ones are folded and come last", async () => {
  const markup = await markupFor(
    { "z.txt": "one\n" },
    "seq 3 > bun.lock; seq 700 > a.txt; seq -s, 900 > b.js; echo '// @generated' > c.ts; echo two >> z.txt",
  )
  expect(markup.match(/href="#file-/g)).toHaveLength(5)
  expect(filesIn(markup)).toEqual([
    "z.txt +1 −0 1 one 2 two",
    "a.txt new, long +700 −0 Open it",
    "b.js new, generated +1 −0 Open it",
    "bun.lock new, generated +3 −0 Open it",
    "c.ts new, generated +1 −0 Open it",
  ])
})

test("the words that have changed are marked, and two lines that are no UTF-8 look different", async () => {
  const markup = await markupFor(
    { "a.ts": 'const price = total("net") < 5\n', "b.txt": Buffer.from("caf\xe9 au lait\n", "latin1") },
    String.raw`sed -i s/net/gross/ a.ts; printf 'caf\350 au lait\n' > b.txt`,
  )
  expect(markup.match(/(?<=<mark>)[^<]*/g).slice(0, 2)).toEqual(["net", "gross"])
  expect(filesIn(markup)[1]).toBe("b.txt +1 −1 1 caf&lt;0xe9&gt; au lait 1 caf&lt;0xe8&gt; au lait")
})
