import type { Span } from "./span.ts"

export interface Rule {
  /** Text that wakes the rule. Only its last five characters count, in either letter case, and all digits are alike. */
  cues: readonly string[]
  /** Looks around the cue that may start at `at`. May return a place before which it need not be woken again. */
  look(text: string, at: number, found: Span[]): number | undefined
}

export type Scanner = (text: string) => Span[]

interface Alarm {
  rule: Rule
  slot: number
  length: number
  /** The cue's last characters as they stand in a window, and which bits of the window they take. */
  bits: number
  mask: number
}

/** A window holds the classes of the last five characters, and its last three index the gate. */
const GATE_MASK = (1 << 18) - 1
/** The class of the character before those three, folded to one of the eight bits of a gate's entry. */
const fourthLast = (window: number): number => (window >> 18) & 7
const BLOCK = 4096

/** Six bits for a character, by its low byte. Scripts beyond Latin-1 share classes with it, which only wakes a rule in vain. */
const CLASSES = new Uint8Array(256).map((_, byte) => (byte < 0x80 ? 0 : 44 + (byte % 20)))
for (const [index, character] of [..."abcdefghijklmnopqrstuvwxyz_-.:/@%=~ ($"].entries())
  CLASSES[character.charCodeAt(0)] = CLASSES[character.toUpperCase().charCodeAt(0)] = index + 1
CLASSES.fill(40, 48, 58)

const classAt = (text: string, index: number): number => CLASSES[text.charCodeAt(index) & 255] as number

/** The window that ends just before `end`. */
function windowBefore(text: string, end: number): number {
  let window = 0
  for (let index = Math.max(0, end - 5); index < end; index++) window = (window << 6) | classAt(text, index)
  return window
}

const bytes = Buffer.alloc(BLOCK)
/** Pairs of an index in the block and its window. */
const hits = new Int32Array(2 * BLOCK)

/** Fills `hits` from `bytes` and returns its length. Reading bytes four at a time takes half as long as reading a string. */
function sweep(length: number, before: number, gate: Uint8Array): number {
  let count = 0
  let fourth = before
  for (let index = 0; index < length; index += 4) {
    const first = (fourth << 6) | (CLASSES[bytes[index] as number] as number)
    const second = (first << 6) | (CLASSES[bytes[index + 1] as number] as number)
    const third = (second << 6) | (CLASSES[bytes[index + 2] as number] as number)
    fourth = (third << 6) | (CLASSES[bytes[index + 3] as number] as number)
    if (gate[first & GATE_MASK] !== 0) count = note(count, index, first, gate)
    if (gate[second & GATE_MASK] !== 0) count = note(count, index + 1, second, gate)
    if (gate[third & GATE_MASK] !== 0) count = note(count, index + 2, third, gate)
    if (gate[fourth & GATE_MASK] !== 0) count = note(count, index + 3, fourth, gate)
  }
  while (count > 0 && (hits[count - 2] as number) >= length) count -= 2
  return count
}

/** Most cues are longer than three characters, so the one before those rules out most hits. */
function note(count: number, index: number, window: number, gate: Uint8Array): number {
  hits[count] = index
  hits[count + 1] = window
  return count + 2 * (((gate[window & GATE_MASK] as number) >> fourthLast(window)) & 1)
}

/** One pass over the text for any number of rules: each runs only where one of its cues appears. */
export function createScanner(rules: readonly Rule[]): Scanner {
  /** For the last three characters, the number of a list of alarms. The first list is empty. */
  const listOf = new Uint16Array(GATE_MASK + 1)
  /** Which characters may come before them. The sweep reads this at every character, so it is kept small. */
  const gate = new Uint8Array(GATE_MASK + 1)
  const lists: Alarm[][] = [[]]
  for (const [slot, rule] of rules.entries()) {
    for (const cue of rule.cues) {
      const bits = windowBefore(cue, cue.length)
      const alarm = { rule, slot, length: cue.length, bits, mask: (1 << (6 * Math.min(5, cue.length))) - 1 }
      // A cue of under three characters may follow anything.
      for (let key = bits & GATE_MASK; key <= GATE_MASK; key += alarm.mask + 1) {
        gate[key] = (gate[key] as number) | (cue.length > 3 ? 1 << fourthLast(bits) : 255)
        listOf[key] ||= lists.push([]) - 1
        lists[listOf[key] as number]?.push(alarm)
      }
    }
  }
  const asleepUntil = new Int32Array(rules.length)

  function wake(text: string, from: number, count: number, found: Span[]): void {
    for (let hit = 0; hit < count; hit += 2) {
      const window = hits[hit + 1] as number
      const alarms = lists[listOf[window & GATE_MASK] as number] as Alarm[]
      for (let index = 0; index < alarms.length; index++) {
        const alarm = alarms[index] as Alarm
        if ((window & alarm.mask) !== alarm.bits) continue
        const at = from + (hits[hit] as number) + 1 - alarm.length
        if (at >= (asleepUntil[alarm.slot] as number)) asleepUntil[alarm.slot] = alarm.rule.look(text, at, found) ?? 0
      }
    }
  }

  return function scan(text) {
    const found: Span[] = []
    asleepUntil.fill(0)
    for (let from = 0; from < text.length; from += BLOCK) {
      const length = bytes.write(text.slice(from, from + BLOCK), "latin1")
      wake(text, from, sweep(length, windowBefore(text, from), gate), found)
    }
    return found
  }
}
