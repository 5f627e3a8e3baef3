// Renders a report of headings, prose, tables, lists and code into both parts of an email, layout included. The peer is
// `marked` making bare HTML of the same text. Each figure is the median of 9 rounds, taken in turns.
import { marked } from "marked"
import { elapsedMs, type Row, race } from "../../../bench/measure.ts"
import { brandOf } from "../src/brand.ts"
import { renderEmail } from "../src/render/layout.ts"
import { settingsSchema } from "../src/settings.ts"

const section = (index: number): string => `## Job ${index}

The run **passed** after [a retry](https://example.com/runs/${index}), and \`build()\` took ${index} s less than before.

| Step | Result | Time |
|---|---|--:|
| Install | Passed | 4 s |
| Test | Passed | 41 s |

- Nothing is left to do
- The cache was warm

\`\`\`sh
bun test --filter job-${index}
\`\`\`

`

export default async function render(): Promise<Row[]> {
  const brand = brandOf(settingsSchema.parse({}))
  const rows: Row[] = []
  for (const sections of [7, 70, 700]) {
    const body = Array.from({ length: sections }, (_, index) => section(index)).join("")
    const times = await race(9, {
      ours: () => elapsedMs(() => renderEmail(brand, { subject: "Report", body })),
      theirs: () => elapsedMs(() => marked.parse(body)),
    })
    rows.push({ case: `Email of ${Math.round(body.length / 1000)} kB`, peer: "marked alone", unit: "ms", ...times })
  }
  return rows
}
