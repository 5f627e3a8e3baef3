// No OpenCode that can be installed has this hook yet, so the context here is a stand-in, written from the types of 2.5.1.
import { expect, test } from "bun:test"
import { maskPushes } from "./push.ts"

async function send(mask) {
  const handlers = []
  await maskPushes({ experimental: { push: { hook: async (_, given) => void handlers.push(given) } } }, mask)
  const push = {
    sessionID: "s1",
    title: "key",
    body: "a key",
    data: { fields: [{ text: "key" }], count: 1 },
    skip: false,
  }
  await handlers[0](push)
  return push
}

test("every text of a phone notification is masked, and one that cannot be is not sent", async () => {
  expect(await send(async (text, sessionID) => text.replace("key", sessionID))).toEqual({
    ...{ sessionID: "s1", title: "s1", body: "a s1", skip: false },
    data: { fields: [{ text: "s1" }], count: 1 },
  })
  expect((await send(() => Promise.reject(new Error("lost")))).skip).toBe(true)
})
