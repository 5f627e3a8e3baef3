import { expect, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { guardOutages } from "./outage-guard.ts"

const REQUEST = { sessionID: "s", agent: "build", kind: "primary", model: { providerID: "a", id: "1" } }

async function sent(silenceMs) {
  const guard = guardOutages({ run: {} }, () => {})
  guard.configure({ fallbacks: [], silenceMs })
  await guard.hold(REQUEST)
  return guard
}

test("a silence stops a goal's clock while it lasts, and not at all if the model was only thinking", async () => {
  const guard = await sent(10_000)
  const { readable, writable } = new TransformStream()
  const text = (await guard.follow(REQUEST, Promise.resolve(new Response(readable)))).text()
  await waitFor(() => guard.waitedMs() > 0)
  await new Response("The answer").body.pipeTo(writable)
  expect([await text, guard.waitedMs(), guard.isRetry("s")]).toEqual(["The answer", 0, false])
})

test("a session is prompted again once for each request that has failed, and not after an abort", async () => {
  const guard = await sent(10_000)
  await guard.follow(REQUEST, Promise.resolve(new Response("", { status: 503 })))
  const refusal = { name: "UnknownError", data: { message: "A plugin's connection error" } }
  const errors = [{ name: "MessageAbortedError" }, refusal, refusal]
  expect(errors.map((error) => guard.goesOn("s", error))).toEqual([false, true, false])
})
