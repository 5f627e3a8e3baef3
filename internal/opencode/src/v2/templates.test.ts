import { expect, test } from "bun:test"
import { surelyTyped } from "./templates.ts"

const LAST = "Triage !`cat a` for $ARGUMENTS"
const FIRST = "$ARGUMENTS, given !`cat a`"

test.each([
  [LAST, "Triage output for typed", "typed"],
  [LAST, "Triage output for stranger for typed", "typed"],
  [LAST, "Triage output for stranger for", ""],
  [`${LAST} today`, "Triage output for typed today", "typed"],
  [FIRST, "typed, given stranger, given output", "typed"],
  [FIRST, ", given stranger, given output", ""],
  ["$ARGUMENTS given !`cat a`", "given stranger given output", ""],
  ["See !`cat a` $ARGUMENTS", "See output typed", ""],
  ["See !`cat a` for $ARGUMENTS and !`cat b`", "See output for typed and output", ""],
])("from %p, the prompt %p counts only %p as typed", (template, text, typed) => {
  expect(surelyTyped(text, template)).toBe(typed)
})
