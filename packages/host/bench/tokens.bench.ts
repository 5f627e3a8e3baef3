// What all perks add to each idle request, counted as characters / 4, beside what OpenCode sends by itself.
import type { Row } from "../../../bench/measure.ts"
import { measureTokens, total } from "../src/tokens.fixture.ts"

const BUDGETS = { attended: 1500, unattended: 600 }

export default async function tokens(): Promise<Row[]> {
  const rows: Row[] = []
  for (const line of [1, 2] as const) {
    const measured = await measureTokens(line)
    for (const mode of ["attended", "unattended"] as const)
      rows.push({
        case: `All perks on, ${mode} (at most ${BUDGETS[mode]})`,
        peer: `OpenCode ${line}'s own request`,
        ours: total(measured[mode]),
        theirs: measured.own,
        unit: "tokens",
        target: measured.own / BUDGETS[mode],
      })
  }
  return rows
}
