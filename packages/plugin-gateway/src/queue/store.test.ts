import { Database } from "bun:sqlite"
import { afterEach, expect, setSystemTime, test } from "bun:test"
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as fc from "fast-check"
import { START } from "../delivery.ts"
import { databaseFile } from "./database.ts"
import { decode, encode } from "./message.ts"
import { Store } from "./store.ts"

const made = []
const newFolder = () => made[made.push(mkdtempSync(join(tmpdir(), "perks-store-"))) - 1]
afterEach(() => {
  setSystemTime()
  for (const folder of made.splice(0)) rmSync(folder, { recursive: true })
})
const open = (folder = newFolder(), log = () => {}) => new Store(folder, log)
const deliveryOf = (id, more) => ({ route: "r", id, event: "e", receivedAt: Date.now(), values: {}, ...more })
const add = (store, id, more) => store.transaction(() => store.admit(deliveryOf(id, more), true))
const later = (ms) => setSystemTime(Date.now() + ms)
const DAY = 86_400_000

test("a session's deliveries run one at a time and in order, through retries and crashes", () => {
  const step = fc.tuple(fc.constantFrom("add", "add", "claim", "claim", "finish", "retry", "crash"), fc.nat(2))
  fc.assert(
    fc.property(fc.array(step, { minLength: 20, maxLength: 40 }), (steps) => {
      const store = open()
      const lanes = [[], [], []]
      const held = []
      function claim() {
        const next = store.claim(false)
        if (!next) return false
        expect(next.delivery.id).toBe(lanes[next.delivery.session][0])
        expect(held.map(({ delivery }) => delivery.session)).not.toContain(next.delivery.session)
        return held.push(next)
      }
      function settle(state) {
        const stored = held.shift()
        if (stored) store.update(stored, state, {})
        if (stored && state === "done") lanes[stored.delivery.session].shift()
      }
      for (const [index, [action, lane]] of steps.entries()) {
        if (action === "add" && lanes[lane].push(`j${index}`)) add(store, `j${index}`, { session: String(lane) })
        if (action === "claim") claim()
        if (action === "finish" || action === "retry") settle(action === "retry" ? "pending" : "done")
        if (action === "crash" && held.splice(0)) store.recover()
      }
      while (held.length > 0 || claim()) settle("done")
      expect(lanes.flat()).toEqual([])
      store.close()
    }),
    { seed: 1, numRuns: 20 },
  )
})

test("a burst becomes its newest event, after a quiet window or the longest wait", () => {
  const store = open()
  const more = { session: "s", burst: { key: "k", windowMs: 30_000, maxWaitMs: 70_000 } }
  for (const id of ["a", "b", "c"]) {
    add(store, id, more)
    later(20_000)
    expect(store.claim(false)).toBeUndefined()
  }
  add(store, "d", more)
  later(10_000)
  expect(store.claim(false).delivery.id).toBe("d")
  add(store, "e", more)
  expect(store.counts()).toEqual({ merged: 3, running: 1, pending: 1 })
  expect(add(store, "a", more)).toBe("duplicate")
})

test("a body with no id is a duplicate for minutes only", () => {
  const store = open()
  const send = (suffix) => add(store, `hash-${suffix}`, { fingerprint: "hash" })
  expect([send(1), send(2)]).toEqual(["accepted", "duplicate"])
  later(6 * 60_000)
  expect(send(3)).toBe("accepted")
})

test("pruning spares unfinished deliveries, and dead ones for longer", async () => {
  const store = open()
  for (const state of ["done", "dead"]) {
    add(store, state)
    store.update(store.claim(false), state, {})
  }
  add(store, "waiting")
  await store.prune(7, Date.now() + 6 * DAY)
  expect(store.counts()).toEqual({ done: 1, dead: 1, pending: 1 })
  await store.prune(7, Date.now() + 8 * DAY)
  expect(store.counts()).toEqual({ dead: 1, pending: 1 })
  await store.prune(7, Date.now() + 29 * DAY)
  expect(store.counts()).toEqual({ pending: 1 })
})

test("an unreadable store is set aside, and a newer one is refused", () => {
  const [folder, said] = [newFolder(), []]
  writeFileSync(databaseFile(folder), "not a database, but long enough to be looked at".repeat(20))
  open(folder, (_, message) => said.push(message)).close()
  expect(said).toEqual([expect.stringContaining("It is kept as")])
  expect(readdirSync(folder).filter((name) => name.includes("unreadable"))).toHaveLength(1)
  expect(statSync(databaseFile(folder)).mode & 0o777).toBe(0o600)
  new Database(databaseFile(folder)).run("PRAGMA user_version = 3")
  expect(() => open(folder)).toThrow("Upgrade Perks")
})

test("reads and writes the columns of format 2", () => {
  const folder = newFolder()
  const store = open(folder)
  const sent = deliveryOf("a", { values: { title: "é", __raw__: "{}" } })
  add(store, "a", sent)
  const row = new Database(databaseFile(folder)).query("SELECT * FROM deliveries").get()
  expect(row).toMatchObject({ route: "r", id: "a", state: "pending", lane: null, progress: JSON.stringify(START) })
  expect(JSON.parse(row.job)).toEqual({ ...sent, values: { title: "é" } })
  expect(store.claim(false).delivery).toEqual(sent)
  expect(store.sessionOf("unknown")).toBeUndefined()
})

test("any text survives an SQS message, which has only the characters that SQS allows", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      const delivery = deliveryOf("a", { values: { text: `${text}\uFFFF` } })
      const { MessageBody } = encode(delivery, START)
      expect(MessageBody).toMatch(/^[ -\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]*$/u)
      expect(decode(MessageBody).delivery).toEqual(delivery)
    }),
    { seed: 1 },
  )
})
