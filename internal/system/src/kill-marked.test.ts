import { expect, test } from "bun:test"
import { findTargets } from "./kill-marked.ts"

const running = (pid, parent, group, marked = false) => ({ pid, parent, group, marked })

test("a shell whose environment is hidden is found once it is an orphan, and a later group with its id is not", () => {
  const [groups, stranger] = [new Set(), running(5, 1, 5)]
  findTargets([stranger, running(10, 9, 9, true), running(20, 10, 20)], groups)
  expect([...findTargets([stranger, running(21, 1, 20)], groups)]).toEqual([21])
  findTargets([stranger], groups)
  expect([...findTargets([running(20, 1, 20)], groups)]).toEqual([])
})
