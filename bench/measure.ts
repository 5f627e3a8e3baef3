import { readFileSync } from "node:fs"

/** One comparison, both sides measured in this run. */
export interface Row {
  case: string
  /** What ours is compared with. */
  peer: string
  ours: number
  theirs: number
  /** For `/s` more is better; for the others, less. */
  unit: "ns" | "µs" | "ms" | "/s" | "tokens" | "bytes" | "runs" | "MB"
  /** How many times better ours should be. "Under 2% of the peer" is 50. */
  target?: number
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN
}

export async function elapsedMs(work: () => unknown): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Of this process and the children that have ended, on Linux. A busy machine changes it little. */
export function processorMs({ onlyChildren = false } = {}): number {
  const ticks = readFileSync("/proc/self/stat", "utf8")
    .replace(/.*\) /, "")
    .split(" ")
    .slice(onlyChildren ? 13 : 11, 15)
  return ticks.reduce((sum, count) => sum + Number(count) * 10, 0)
}

/** Each contender's median over `rounds`. They take turns, so that a busy spell of the machine hits all alike. */
export async function race<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const entries = Object.entries<() => Promise<number>>(contenders).map(([name, measure]) => ({
    name,
    measure,
    samples: [] as number[],
  }))
  for (let round = 0; round < rounds; round++) for (const { measure, samples } of entries) samples.push(await measure())
  return Object.fromEntries(entries.map(({ name, samples }) => [name, median(samples)])) as Record<Name, number>
}

/** What something adds, as the median difference between pairs of runs, beside the median of the runs without it. */
export async function pairedCost(
  pairs: number,
  measure: Record<"without" | "with", () => Promise<number>>,
): Promise<Pick<Row, "ours" | "theirs">> {
  const [added, alone]: [number[], number[]] = [[], []]
  for (let pair = 0; pair < pairs; pair++) {
    const without = await measure.without()
    added.push((await measure.with()) - without)
    alone.push(without)
  }
  return { ours: median(added), theirs: median(alone) }
}

/** A row that is held against a number of milliseconds, and not against a peer. */
export const budget = (name: string, ours: number, theirs: number): Row => ({
  case: name,
  peer: "the budget",
  ours,
  theirs,
  unit: "ms",
  target: 1,
})
