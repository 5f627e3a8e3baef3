import { askedWaitMs, messageOf } from "@agent-perks/system"

/** A post that failed, with how long the server asked us to wait. */
export class PostError extends Error {
  retryAfterMs = 0
  status = 0

  /** Whether the same request is likely to be refused again, however long we wait. */
  get isLasting(): boolean {
    return this.retryAfterMs === 0 && [400, 401, 404, 405, 410, 413, 422].includes(this.status)
  }
}

/** The start of an error response. A server may echo `sent`, so that is redacted before the text is cut. */
async function excerpt(response: Response, sent: string[]): Promise<string> {
  const reader = response.body?.getReader()
  const first = await reader?.read().catch(() => undefined)
  void reader?.cancel().catch(() => {})
  const received = Buffer.from(first?.value ?? []).toString()
  const clean = sent
    .filter((text) => text.length >= 8)
    .reduce((text, part) => text.replaceAll(part, "[redacted]"), received)
  return clean.slice(0, 200).replace(/\s+/g, " ")
}

/**
 * Errors show only the hostname, because the path may be a secret. Redirects are not followed, to protect the token.
 */
export async function request(
  url: string,
  given: Record<string, string>[],
  body?: object,
  method = body ? "POST" : "GET",
): Promise<Response> {
  const { host, pathname, searchParams } = new URL(url)
  const headers = new Headers({ "content-type": "application/json", "user-agent": "perks-gateway" })
  for (const [name, value] of given.flatMap(Object.entries)) headers.set(name, value)
  const signal = AbortSignal.timeout(30_000)
  const response = await fetch(url, {
    method,
    headers,
    body: JSON.stringify(body),
    redirect: "manual",
    signal,
  }).catch((error) => Promise.reject(new PostError(`${host} cannot be reached: ${messageOf(error)}`)))
  if (response.ok) return response
  const words = given.flatMap(Object.values).flatMap((value) => value.split(" "))
  const received = await excerpt(response, [pathname, ...searchParams.values(), ...words])
  const error = new PostError(`${host} answered ${response.status} ${received}`.trim())
  error.retryAfterMs = askedWaitMs(response.headers, Date.now())
  error.status = response.status
  throw error
}
