// Reads how many tests ran from what a test runner has printed.

import type { Counts } from "@agent-perks/ledger"

const SKIPPED = /^(skip|todo|pending|ignored|xfailed|deselected|filtered)/i

const kindOf = (word: string): keyof Counts | undefined =>
  (/^x?pass/i.test(word) && "passed") ||
  (/^(fail|error|cancelled)/i.test(word) && "failed") ||
  (SKIPPED.test(word) ? "skipped" : undefined)

type Tally = [word: string, count: number]

/** "3 passed, 1 skipped" */
const numbersIn = (line: string): Tally[] =>
  [...line.matchAll(/(\d+) (?:tests? )?([a-z]+)/g)].map(([, count, word = ""]) => [word, Number(count)])

const ofTotal = (total: number, failed: number, skipped: number): Tally[] => [
  ["passed", total - failed - skipped],
  ["failed", failed],
  ["skipped", skipped],
]

const numberAfter = (word: string, text: string): number =>
  Number(new RegExp(`\\b${word}(?:=|: )(\\d+)`, "i").exec(text)?.[1] ?? 0)

/** Each runner's summary lines, and how to read one. A monorepo's tool may put a package's name before each line. */
const SUMMARIES: [line: RegExp, read: (found: RegExpExecArray) => Tally[]][] = [
  // node --test, tape and tap
  [/[#ℹ] (pass|fail|cancelled|skip|skipped|todo) +(\d+)$/gm, ([, word = "", count]) => [[word, Number(count)]]],
  // Jest and Vitest, pytest, and Cargo
  [
    /\bTests:? {2,}\d+ [a-z].*$|\b\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?)\b.{0,120} in [\d.]+s|test result: .*$/gm,
    ([line]) => numbersIn(line),
  ],
  // bun test, Mocha and AVA
  [
    /(?:^|: ) {1,2}\d+ (?:pass|fail|skip|todo|filtered out|passing|failing|pending|tests? (?:passed|failed|skipped))(?: \(.*\))?$/gm,
    ([line]) => numbersIn(line),
  ],
  // Python's unittest
  [
    /^Ran (\d+) tests? in .*\n+(?:OK|FAILED)(.*)$/gm,
    ([, total, rest = ""]) =>
      ofTotal(Number(total), numberAfter("failures", rest) + numberAfter("errors", rest), numberAfter("skipped", rest)),
  ],
  // Maven
  [
    /Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)$/gm,
    ([, total, failures, errors, skipped]) =>
      ofTotal(Number(total), Number(failures) + Number(errors), Number(skipped)),
  ],
  // go test names each test only with -v. Otherwise a package counts as one test.
  [/^ *--- (PASS|SKIP): /gm, ([, word = ""]) => [[word, 1]]],
  [
    /^(ok {2}|FAIL)\t\S+[\t ](.*)$/gm,
    ([, word, rest = ""]) => [[word === "FAIL" ? "failed" : rest.includes("[no tests") ? "skipped" : "passed", 1]],
  ],
]

/** The sum over all the summaries in `output`. There is none if it has no summary that we know. */
export function countTests(output: string): Counts | undefined {
  const tallies = SUMMARIES.flatMap(([line, read]) => [...output.matchAll(line)].flatMap(read))
  if (tallies.length === 0) return undefined
  const counts = { passed: 0, failed: 0, skipped: 0 }
  for (const [word, count] of tallies) {
    const kind = kindOf(word)
    if (kind) counts[kind] += count
  }
  return counts
}
