import { expect, test } from "bun:test"
import { NOTE_TEXT, prepareMessages, transformMessages, userMessage } from "./messages.ts"
import { NO_SELECTION, packParts } from "./parts.ts"

const image = { type: "file", uri: "data:image/png;base64,AA==", mime: "image/png" }
const answer = (result) => ({ role: "tool", content: [{ type: "tool-result", id: "call_0", name: "read", result }] })
const asking = (id, path) => ({
  id,
  role: "assistant",
  content: [
    { type: "reasoning", text: "Hm", encrypted: "signed" },
    { type: "tool-call", id: "call_0", name: "read", input: { path } },
  ],
})
const CONVERSATION = [
  {
    id: "m1",
    role: "user",
    content: [
      { type: "text", text: "Look" },
      { type: "media", media: {}, filename: "a.png" },
    ],
    metadata: {},
  },
  asking("m2", "a.txt"),
  answer({ type: "content", value: [{ type: "text", text: "first" }, image] }),
  { role: "system", content: [{ type: "effort", effort: "high" }] },
  asking("m3", "b.txt"),
  answer({ type: "error", value: { message: "second" } }),
]
const transform = (messages, change) =>
  transformMessages(messages, "ses_1", NO_SELECTION, async (shown) => change(shown) ?? shown)

test("messages that no hook changes come back as they were, even as copies", async () => {
  expect(await transform(CONVERSATION, (shown) => structuredClone(shown))).toEqual(CONVERSATION)
})

test("a hook sees a call joined to its own result, and its changes leave an image in place", async () => {
  const changed = await transform(CONVERSATION, (shown) => {
    const calls = shown.flatMap(({ parts }) => parts).filter(({ type }) => type === "tool")
    expect(calls.map(({ state }) => [state.input.filePath, state.output ?? state.error])).toEqual([
      ["a.txt", "first"],
      ["b.txt", '{"message":"second"}'],
    ])
    Object.assign(calls[0].state, { input: { filePath: "hidden" }, output: "changed" })
  })
  expect(changed.slice(1, 3)).toEqual([
    asking("m2", "hidden"),
    answer({ type: "content", value: [{ type: "text", text: "changed" }, image] }),
  ])
})

test("removing a message removes its results too", async () => {
  expect(await transform(CONVERSATION, (shown) => shown.toSpliced(1, 1))).toEqual(CONVERSATION.toSpliced(1, 2))
})

test("packed parts join their prompt once and keep their author, and notes are dropped", async () => {
  const outside = { perksAuthor: "outside" }
  const { text, metadata } = packParts([
    { type: "text", text: "Mine" },
    { type: "text", text: "Theirs", metadata: outside },
  ])
  const messages = prepareMessages(prepareMessages([userMessage(NOTE_TEXT), { ...userMessage(text), metadata }]))
  expect.assertions(1)
  await transform(messages, (shown) => {
    expect(shown.flatMap(({ parts }) => parts).map(({ text, metadata }) => [text, metadata])).toEqual([
      ["Mine", undefined],
      ["\n\nTheirs", outside],
    ])
  })
})
