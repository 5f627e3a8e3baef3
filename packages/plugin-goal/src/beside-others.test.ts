import { expect, test } from "bun:test"
import { readMarker } from "./decide.ts"
import { objectiveBlock } from "./prompts.ts"

test.each([
  ["Done.\n[goal:complete]\n\n<id>m0007</id>", "complete"],
  ["[goal:complete] <dcp-message-id>m0007</dcp-message-id>\n<ref n='1'/>", "complete"],
  ["[goal:blocked] I need a key\n<id>m1</id>", "blocked"],
  ["[goal:complete]\n<dcp-message-id>m0007</parameter>", "complete"],
  ["[goal:complete]\n<dcp-message-id>m0007", "complete"],
  ["[goal:complete]\n<x:meta>\n  <id>\n m7\n </id>\n</x:meta>", "complete"],
  ["[goal:complete]\n<!-- sent by a plugin -->\u200b §12§", "complete"],
  ["[goal:complete]\n<system-reminder>\nPrune the context soon.\n</system-reminder>", "complete"],
  ["<example>\n[goal:complete]\n</example>", undefined],
  ["[goal:complete]\n<!-- a --> but the tests fail <!-- b -->", undefined],
  ["[goal:complete]\n<note>but the tests fail</note>", undefined],
])("the marker in %j is %p", (text, kind) => {
  expect(readMarker(text)?.kind).toBe(kind)
})

test("the check stands apart from the sentences around it", () => {
  expect(objectiveBlock({ name: "Go", state: { check: "npm test" } })).toContain(
    "<goal_check>\nnpm test\n</goal_check>\n",
  )
})
