import { HttpError } from "../delivery.ts"

/** Bodies up to this size are exempt from the shared memory limit, so large uploads cannot block ordinary events. */
const SMALL_BYTES = 256 * 1024
const LARGE_BODIES_AT_ONCE = 8

/**
 * Limits the memory that request bodies use together. A body must be read in full before its signature can be checked,
 * so without a limit anyone could exhaust the memory.
 */
export function bodyReader(maxBytes: number): (request: Request) => Promise<Buffer> {
  let held = 0

  async function readLarge(body: AsyncIterable<Uint8Array>): Promise<Buffer> {
    const chunks: Uint8Array[] = []
    let size = 0
    try {
      for await (const chunk of body) {
        size += chunk.length
        held += chunk.length
        if (size > maxBytes) throw new HttpError(413, "The body is larger than max_body_bytes.")
        if (size > SMALL_BYTES && held > LARGE_BODIES_AT_ONCE * maxBytes)
          throw new HttpError(503, "Too many large bodies are arriving at once.")
        chunks.push(chunk)
      }
      return Buffer.concat(chunks)
    } finally {
      held -= size
    }
  }

  return async function readBody(request) {
    const isSmall = Number(request.headers.get("content-length") ?? Number.NaN) <= SMALL_BYTES
    try {
      return isSmall || !request.body ? Buffer.from(await request.arrayBuffer()) : await readLarge(request.body)
    } catch (error) {
      throw error instanceof HttpError ? error : new HttpError(400, "The body is incomplete.")
    }
  }
}
