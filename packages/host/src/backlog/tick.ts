// Ticks the items of the user's list that a keep has brought in, and takes those ticks back.

import { closeSync, openSync, readFileSync, writeSync } from "node:fs"
import { backlogOf, type Ledger, type PlannedTask, type Row, readRow } from "@agent-perks/ledger"
import { messageOf } from "@agent-perks/system"
import { readItems } from "./items.ts"
import { tasksOf } from "./tasks.ts"

/** Writes one byte for each box, in place, so that nothing else about the file can change. It returns the tasks that it did not find. */
function setBoxes(file: string, tasks: PlannedTask[], mark: "x" | " "): PlannedTask[] {
  const bytes = readFileSync(file)
  const { items } = readItems(new TextDecoder().decode(bytes))
  const lines = [...bytes.toString("latin1").matchAll(/[^\r\n]*(?:\r\n?|\n|$)/g)]
  const descriptor = openSync(file, "r+")
  try {
    return tasks.filter(({ source, number }) => {
      // The user may have edited the list since the evening, so an item is known by its words before its place.
      const alike = items.filter(({ head }) => head.split("\n", 1).join() === source)
      const item = alike.length === 1 ? alike[0] : alike.find((other) => other.number === number)
      const line = item && lines[item.line - 1]
      const box = line && /^[^[a-z]*\[(?=[ xX]\](\s|$))/.exec(line[0])
      if (box && item.isTicked !== (mark === "x")) writeSync(descriptor, mark, line.index + box[0].length)
      return !item
    })
  } finally {
    closeSync(descriptor)
  }
}

/** Sets the boxes of a backlog's joined tasks, or of the one task that `row` is a run of. It returns warnings. */
export function tickItems(ledger: Ledger, row: Row, isKept: boolean): string[] {
  const backlog = row.kind === "backlog" ? row : readRow(ledger, backlogOf(row) ?? "")
  const file = backlog?.details.plan?.file
  if (!file) return []
  const tasks = tasksOf(ledger, backlog).filter(({ number, joined }) =>
    backlog === row ? joined : number === row.details.number,
  )
  try {
    const lost = setBoxes(file, tasks, isKept ? "x" : " ").map(({ number }) => number)
    return lost.length > 0
      ? [`${file} no longer has these items as they were, so their boxes stay: ${lost.join(", ")}`]
      : []
  } catch (error) {
    return [`The boxes in ${file} stay as they are: ${messageOf(error)}`]
  }
}
