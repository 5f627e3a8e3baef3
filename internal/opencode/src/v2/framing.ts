// The two ways in which providers divide a streamed reply into events.

import { crc32 } from "node:zlib"
import { EventSourceParserStream } from "eventsource-parser/stream"

export interface StreamEvent {
  /** Whatever names the event. It is passed on as it is. */
  event?: string
  data: string
}

export interface Framing {
  decode(body: ReadableStream<BufferSource>): ReadableStream<StreamEvent>
  encode(events: ReadableStream<StreamEvent>): ReadableStream<Uint8Array>
}

function mapped(events: ReadableStream<StreamEvent>, map: (event: StreamEvent) => Buffer): ReadableStream<Uint8Array> {
  return events.pipeThrough(new TransformStream({ transform: (event, output) => output.enqueue(map(event)) }))
}

export const serverSentEvents: Framing = {
  decode: (body) => body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()),
  encode: (events) =>
    mapped(events, ({ event, data }) =>
      Buffer.from(`${event ? `event: ${event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`),
    ),
}

/** An AWS frame begins with its length, the length of its headers and a checksum of those two, and ends with a checksum. */
const PRELUDE_BYTES = 12
const CHECKSUM_BYTES = 4

function awsFrame({ event = "", data }: StreamEvent): Buffer {
  const headers = Buffer.from(event, "latin1")
  const frame = Buffer.concat([Buffer.alloc(PRELUDE_BYTES), headers, Buffer.from(data), Buffer.alloc(CHECKSUM_BYTES)])
  frame.writeUInt32BE(frame.length, 0)
  frame.writeUInt32BE(headers.length, 4)
  frame.writeUInt32BE(crc32(frame.subarray(0, 8)), 8)
  frame.writeUInt32BE(crc32(frame.subarray(0, -CHECKSUM_BYTES)), frame.length - CHECKSUM_BYTES)
  return frame
}

/** Bedrock's binary frames. A frame's headers stand in for the event's name. */
const awsEventStream: Framing = {
  decode(body) {
    let rest = Buffer.alloc(0)
    function transform(chunk: BufferSource, output: TransformStreamDefaultController<StreamEvent>): void {
      rest = Buffer.concat([rest, chunk as Uint8Array])
      while (rest.length >= PRELUDE_BYTES && rest.length >= rest.readUInt32BE(0)) {
        const frame = rest.subarray(0, rest.readUInt32BE(0))
        if (frame.readUInt32BE(frame.length - CHECKSUM_BYTES) !== crc32(frame.subarray(0, -CHECKSUM_BYTES)))
          throw new Error("A frame of the provider's reply is damaged.")
        const headersEnd = PRELUDE_BYTES + frame.readUInt32BE(4)
        const data = frame.subarray(headersEnd, -CHECKSUM_BYTES).toString()
        output.enqueue({ event: frame.toString("latin1", PRELUDE_BYTES, headersEnd), data })
        rest = rest.subarray(frame.length)
      }
    }
    return body.pipeThrough(new TransformStream({ transform }))
  },
  encode: (events) => mapped(events, awsFrame),
}

export function framingOf(contentType: string): Framing | undefined {
  if (contentType.includes("text/event-stream")) return serverSentEvents
  return contentType.includes("application/vnd.amazon.eventstream") ? awsEventStream : undefined
}
