import { isObject, type JsonObject } from "@agent-perks/system"

// Servers can echo a request, and libraries attach responses to their errors. To avoid leaking tokens, errors made here
// contain only fixed text, a hostname, a status and a standard OAuth code, and have no `cause`.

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

/** The description of a standard OAuth error code. */
export function describeOAuthError(code: unknown): string | undefined {
  return Object.entries(CODES).find(([known]) => known === code)?.[1]
}

/** A temporary failure: the server is unreachable or busy. */
export class UnavailableError extends Error {}

export interface JsonResponse {
  host: string
  status: number
  /** Empty unless the response body is a JSON object. */
  body: JsonObject
}

/** Sends one login request, with a timeout. `send` makes the request, so that it can go through a library. */
export async function sendRequest(
  url: string,
  send: (signal: AbortSignal) => Promise<Response>,
  stop?: AbortSignal,
): Promise<JsonResponse> {
  const { host } = new URL(url)
  const deadline = AbortSignal.timeout(TIMEOUT_MS)
  let response: JsonResponse
  try {
    const raw = await send(stop ? AbortSignal.any([deadline, stop]) : deadline)
    response = { host, status: raw.status, body: parseObject(await raw.text()) ?? {} }
  } catch {
    throw new UnavailableError(
      deadline.aborted ? `${host} did not answer in ${TIMEOUT_MS / 1000} s` : `cannot reach ${host}`,
    )
  }
  if (response.status >= 500 || response.status === 429) throw new UnavailableError(errorFrom(response).message)
  return response
}

export function errorFrom({ host, status, body }: JsonResponse): Error {
  return new Error(describeOAuthError(body.error) ?? `${host} gave an unexpected response (HTTP ${status})`)
}

/** Returns a string field of a successful response, and throws if the response failed or lacks it. */
export function requiredField(response: JsonResponse, name: string): string {
  const value = response.body[name]
  if (response.status !== 200 || typeof value !== "string" || !isHeaderSafe(value)) throw errorFrom(response)
  return value
}

/** Checked in advance, because `Headers` rejects other characters with an error that quotes the value. */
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

/** Parses a positive number of seconds, which some servers send as a string. */
export function parseSeconds(value: unknown, fallback: number): number {
  const number = Number(value)
  return number > 0 && Number.isFinite(number) ? number : fallback
}
