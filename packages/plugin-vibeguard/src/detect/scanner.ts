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
const BLOCK = 4096

/** Six bits for each UTF-16 unit. */
const CLASSES = new Uint8Array(0x10000)
for (let code = 0x80; code < CLASSES.length; code++) CLASSES[code] = code >> 12 === 2 ? 0 : 44 + (code % 20)
for (const [index, character] of [..."abcdefghijklmnopqrstuvwxyz_-.:/@%=~ ($"].entries())
  CLASSES[character.charCodeAt(0)] = CLASSES[character.toUpperCase().charCodeAt(0)] = index + 1
CLASSES.fill(40, 48, 58)

/** Pairs of an index and its window. */
const hits = new Int32Array(2 * BLOCK)

/** Fills `hits` for one block and returns its length. The loop calls nothing, which lets the engine keep it tight. */
function sweep(text: string, from: number, gate: Uint16Array): number {
  const classes = CLASSES
  const found = hits
  const end = Math.min(text.length, from + BLOCK)
  let window = 0
  let count = 0
  for (let index = Math.max(0, from - 4); index < from; index++)
    window = (window << 6) | (classes[text.charCodeAt(index)] as number)
  for (let index = from; index < end; index++) {
    window = (window << 6) | (classes[text.charCodeAt(index)] as number)
    if (gate[window & GATE_MASK] === 0) continue
    found[count++] = index
    found[count++] = window
  }
  return count
}

/** One pass over the text for any number of rules: each runs only where one of its cues appears. */
export function createScanner(rules: readonly Rule[]): Scanner {
  /** For the last three characters, the number of a list of alarms. The first list is empty. */
  const gate = new Uint16Array(GATE_MASK + 1)
  const lists: Alarm[][] = [[]]
  for (const [slot, rule] of rules.entries()) {
    for (const cue of rule.cues) {
      const last = cue.slice(-5).split("")
      const bits = last.reduce((window, unit) => (window << 6) | (CLASSES[unit.charCodeAt(0)] as number), 0)
      const alarm = { rule, slot, length: cue.length, bits, mask: (1 << (6 * last.length)) - 1 }
      // A cue of under three characters may follow anything.
      for (let key = bits & GATE_MASK; key <= GATE_MASK; key += alarm.mask + 1) {
        gate[key] ||= lists.push([]) - 1
        lists[gate[key] as number]?.push(alarm)
      }
    }
  }
  const asleepUntil = new Int32Array(rules.length)

  function wake(text: string, count: number, found: Span[]): void {
    for (let hit = 0; hit < count; hit += 2) {
      const window = hits[hit + 1] as number
      const alarms = lists[gate[window & GATE_MASK] as number] as Alarm[]
      for (let index = 0; index < alarms.length; index++) {
        const alarm = alarms[index] as Alarm
        if ((window & alarm.mask) !== alarm.bits) continue
        const at = (hits[hit] as number) + 1 - alarm.length
        if (at >= (asleepUntil[alarm.slot] as number)) asleepUntil[alarm.slot] = alarm.rule.look(text, at, found) ?? 0
      }
    }
  }

  return function scan(text) {
    const found: Span[] = []
    asleepUntil.fill(0)
    for (let from = 0; from < text.length; from += BLOCK) wake(text, sweep(text, from, gate), found)
    return found
  }
}
