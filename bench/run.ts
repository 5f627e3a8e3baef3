// Runs every packages/*/bench/*.bench.ts, or those whose path holds one of the arguments, and prints one table.
// Each file's default export resolves to its rows, and runs in a process of its own so that none warms up another.

import { globSync } from "node:fs"
import { join } from "node:path"
import { columns } from "@agent-perks/system"
import type { Row } from "./measure.ts"

const root = join(import.meta.dirname, "..")
const filters = process.argv.slice(2)
const files = globSync("packages/*/bench/*.bench.ts", { cwd: root })
  .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)))
  .sort()

const figure = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 })

function cells({ case: name, peer, ours, theirs, unit, target }: Row): string[] {
  const ratio = unit === "/s" ? ours / theirs : theirs / ours
  const verdict = target === undefined ? "" : `${figure(target)}x ${ratio >= target ? "met" : "MISSED"}`
  // A count of wrong results may be zero on either side, which gives no ratio.
  if (unit === "runs") return [name, String(ours), peer, String(theirs)]
  return [name, `${figure(ours)} ${unit}`, peer, `${figure(theirs)} ${unit}`, `${figure(ratio)}x`, verdict]
}

const rows: Row[] = []
for (const file of files) {
  console.error(`Measuring ${file}`)
  const script = `process.send(await (await import(${JSON.stringify(join(root, file))})).default(), () => process.exit())`
  const child = Bun.spawn([process.execPath, "-e", script], {
    stdout: "inherit",
    ipc: (found: Row[]) => rows.push(...found),
  })
  if (await child.exited) process.exitCode = 1
}
console.log(columns([["Case", "Ours", "Peer", "Theirs", "Ratio", "Target"], ...rows.map(cells)]))
