import { Refusal } from "../job.ts"

/** Nearly all events are smaller, so large uploads never crowd them out. */
const SMALL_BYTES = 256 * 1024
const LARGE_BODIES_AT_ONCE = 8

/** A body is held whole before its signature can be checked, so anyone could fill the memory if there were no bound. */
export function bodyReader(maxBytes: number): (request: Request) => Promise<Buffer> {
  let held = 0

  async function readLarge(body: AsyncIterable<Uint8Array>): Promise<Buffer> {
    const chunks: Uint8Array[] = []
    let size = 0
    try {
      for await (const chunk of body) {
        size += chunk.length
        held += chunk.length
        if (size > maxBytes) throw new Refusal(413, "The body is larger than max_body_bytes.")
        if (size > SMALL_BYTES && held > LARGE_BODIES_AT_ONCE * maxBytes)
          throw new Refusal(503, "Too many large bodies are arriving at once.")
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
      throw error instanceof Refusal ? error : new Refusal(400, "The body did not arrive whole.")
    }
  }
}
