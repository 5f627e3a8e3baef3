import { expect, setDefaultTimeout, test } from "bun:test"
import { openLedger, readRow, recordOutcome, updateDetails } from "@agent-perks/ledger"
import { createSandbox } from "@agent-perks/testkit"
import { diffView } from "./diff.ts"

setDefaultTimeout(60_000)

/** The files that the page shows for what `script` changes, each as its heading and its lines. */
async function shownFor(files, script) {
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
  const markup = String(await diffView(ledger, readRow(ledger, run)))
  const textOf = (part) =>
    part
      .replace(/<[^>]*>/g, " ")
      .replace(/\s+/g, " ")
      .trim()
  return markup.split("</details>").map(textOf).filter(Boolean)
}

test("every kind of change is shown under its own name, whatever its name and its lines look like", async () => {
  const shown = await shownFor(
    { "mode.sh": "x\n", "old name": "moved\n", "query.sql": "-- a/comment\nkept\n", swapped: "file\n", "z-gone": "" },
    String.raw`chmod +x mode.sh; mv "old name" "new b name"; rm swapped z-gone; ln -s mode.sh swapped
      printf '++ b/other\nkept' > query.sql; printf 'one\rdiff --git a/x b/x\r' > cr; printf '\0' > 'é"q'
      echo tab > "$(printf 'a\tb')"; mkdir b; printf '\0\1' > 'b/x and y'; echo '<img src=x>' > '<b>'`,
  )
  expect(shown).toEqual([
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
