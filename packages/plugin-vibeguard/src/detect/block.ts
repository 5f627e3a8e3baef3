// The loops that look at a whole text read it from here, a block at a time, because four bytes of a typed array cost about
// as much to read as one character of a string.

export const BLOCK = 8192
const bytes = Buffer.from(new ArrayBuffer(BLOCK))

/** The current block, four characters to a word. The first character is the low byte, as on every system that Bun supports. */
export const blockWords: Int32Array = new Int32Array(bytes.buffer)

/** Makes the low bytes of the characters at `from` the current block, and returns how many they are. */
export function loadBlock(text: string, from: number): number {
  return bytes.write(text.slice(from, from + BLOCK), "latin1")
}
