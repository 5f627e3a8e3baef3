import { isObject, type JsonObject } from "@agent-perks/system"

// Servers echo requests and libraries attach responses to their errors. So an error made here holds only our own words,
// a host name, a status and a standard code, and has no `cause`.

const TIMEOUT_MS = 20_000

const CODES: Record<string, string> = {
  access_denied: "access was denied",
  expired_token: "the code expired. Start again",
  invalid_grant: "the code or token is no longer valid. Log in again",
  invalid_client: "the client id is not known there",
  incorrect_client_credentials: "the client id is not known there",
  unauthorized_client: "the client id may not use this kind of login",
  device_flow_disabled: "the OAuth app does not have the device flow switched on",
  invalid_scope: "the OAuth app may not ask for these scopes",
}

/** An OAuth error code in words, if it is a standard one. */
export function explain(code: unknown): string | undefined {
  return Object.entries(CODES).find(([known]) => known === code)?.[1]
}

/** A failure that may pass: no answer, or a busy server. */
export class Unavailable extends Error {}

export interface Answer {
  host: string
  status: number
  /** Empty unless the answer is a JSON object. */
  body: JsonObject
}

/** Sends one request of a login, with a deadline. `send` is for a library that makes the request itself. */
export async function ask(
  url: string,
  send: (signal: AbortSignal) => Promise<Response>,
  stop?: AbortSignal,
): Promise<Answer> {
  const { host } = new URL(url)
  const deadline = AbortSignal.timeout(TIMEOUT_MS)
  let answer: Answer
  try {
    const response = await send(stop ? AbortSignal.any([deadline, stop]) : deadline)
    answer = { host, status: response.status, body: parseObject(await response.text()) ?? {} }
  } catch {
    throw new Unavailable(
      deadline.aborted ? `${host} did not answer in ${TIMEOUT_MS / 1000} s` : `cannot reach ${host}`,
    )
  }
  if (answer.status >= 500 || answer.status === 429) throw new Unavailable(refusal(answer).message)
  return answer
}

export function refusal({ host, status, body }: Answer): Error {
  return new Error(explain(body.error) ?? `${host} gave an unexpected answer (HTTP ${status})`)
}

/** A text field that a good answer has. */
export function field(answer: Answer, name: string): string {
  const value = answer.body[name]
  if (answer.status !== 200 || typeof value !== "string" || !isHeaderSafe(value)) throw refusal(answer)
  return value
}

/** `Headers` would refuse anything else with an error that quotes it. */
export function isHeaderSafe(value: string): boolean {
  return /^[\x20-\x7e]+$/.test(value)
}

export function parseObject(text: unknown): JsonObject | undefined {
  try {
    const value: unknown = typeof text === "string" ? JSON.parse(text) : undefined
    return isObject(value) ? value : undefined
  } catch {
    return undefined
  }
}

/** A positive number of seconds, which servers also send as text. */
export function seconds(value: unknown, usual: number): number {
  const number = Number(value)
  return number > 0 && Number.isFinite(number) ? number : usual
}
