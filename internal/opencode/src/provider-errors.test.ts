import { expect, test } from "bun:test"
import { errorIn, troubleOf } from "./provider-errors.ts"

const answered = (status, body, headers) =>
  troubleOf(errorIn(new Response("", { status, headers }), typeof body === "string" ? body : JSON.stringify(body)), 0)
const error = (message, more) => ({ error: { message, ...more } })

test.each([
  [503, "<html>Service Unavailable</html>", "outage"],
  [529, error("Overloaded"), "outage"],
  [408, "", "outage"],
  [429, error("Slow down"), "rate-limit"],
  [429, error("The usage limit has been reached"), "quota"],
  [429, error("You exceeded your current quota", { code: "insufficient_quota" }), "no-credit"],
  [400, error("Your credit balance is too low to access the API"), "no-credit"],
  [402, error("Payment required"), "no-credit"],
  [401, error("No"), "auth"],
  [400, [error("API key not valid. Please pass a valid API key.")], "auth"],
  [403, { message: "The security token included in the request is invalid." }, "auth"],
  [403, error("Your input was flagged"), "refused"],
  [413, error("Request too large", { code: "rate_limit_exceeded" }), "refused"],
  [404, error("No such model"), "refused"],
])("%d with %j is %s", (status, body, kind) => {
  expect(answered(status, body).kind).toBe(kind)
})

test("a wait and the provider's own words are read, and a page of HTML is not quoted", () => {
  expect(answered(402, error("Spent"), { "retry-after": "90" })).toEqual({
    kind: "quota",
    message: "Spent",
    waitMs: 90_000,
  })
  expect(answered(502, "<html>").message).toBe("The provider answered 502.")
})

test.each([
  ["APIError", "Cannot connect to API: ECONNREFUSED: Unable to connect.", "outage"],
  ["UnknownError", "The socket connection was closed unexpectedly.", "outage"],
  ["ProviderAuthError", "No key is set", "auth"],
  ["UnknownError", "A plugin has refused this request", undefined],
  ["ContextOverflowError", "Token limit exceeded", undefined],
  ["MessageAbortedError", "The connection was closed", undefined],
])("an %s with no status that says %j is %p", (name, message, kind) => {
  expect(troubleOf({ name, data: { message } }, 0)?.kind).toBe(kind)
})
