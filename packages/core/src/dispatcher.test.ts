import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { createDispatcher, HOOK_NAMES, HOOK_POLICY } from "./dispatcher.ts"

const named = (all) => all.map((hooks, index) => ({ name: `p${index}`, hooks }))

const STYLES = {
  sync: (work) => () => work(),
  async: (work) => async () => work(),
  suspending: (work) => async () => work(await null),
  thenable: (work) => () => ({
    // biome-ignore lint/suspicious/noThenProperty: a promise from another library looks like this
    then: (...settle) =>
      Promise.resolve()
        .then(work)
        .then(...settle),
  }),
}

test("handlers of any style run in order, and a throw does what the policy says", async () => {
  const handlers = fc.array(fc.record({ style: fc.constantFrom(...Object.keys(STYLES)), throws: fc.boolean() }))
  const property = fc.asyncProperty(
    fc.constantFrom(...HOOK_NAMES.filter((hook) => hook !== "dispose")),
    handlers,
    async (hook, plan) => {
      const [ran, reported, output] = [[], [], {}]
      const plugins = plan.map(({ style, throws }, index) => ({
        [hook]: STYLES[style](() => {
          ran.push(index)
          if (throws) throw new Error(`p${index}`)
        }),
      }))
      const dispatcher = createDispatcher(named(plugins), { onError: ({ plugin }) => reported.push(plugin) })
      const result = await dispatcher.trigger(hook, {}, output).catch((error) => error.message)

      const throwers = plan.flatMap(({ throws }, index) => (throws ? [index] : []))
      const stop = HOOK_POLICY[hook] === "block" ? throwers[0] : undefined
      expect(ran).toEqual([...plan.keys()].slice(0, stop === undefined ? undefined : stop + 1))
      expect(result).toBe(stop === undefined ? output : `p${stop}`)
      expect(reported).toEqual(stop === undefined ? throwers.map((index) => `p${index}`) : [])
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 300 })
})

test("only observers are skipped when they throw", () => {
  expect(HOOK_NAMES.filter((hook) => HOOK_POLICY[hook] === "report")).toEqual(["event", "config", "dispose"])
})

test("a plugin without the hook is never visited", async () => {
  let visits = 0
  const dispatcher = createDispatcher(named([new Proxy({}, { get: () => void visits++ })]))
  visits = 0
  await dispatcher.trigger("shell.env", {}, {})
  dispatcher.emit({ type: "session.idle" })
  expect(visits).toBe(0)
})

test("emit waits for no listener and survives both kinds of throw", async () => {
  const [seen, reported] = [[], []]
  const listeners = [
    () => new Promise(() => {}),
    () => JSON.parse("{"),
    () => Promise.reject(1),
    ({ event }) => seen.push(event.type),
  ]
  createDispatcher(named(listeners.map((event) => ({ event }))), {
    onError: ({ plugin }) => reported.push(plugin),
  }).emit({ type: "session.idle" })
  expect(seen).toEqual(["session.idle"])
  await Bun.sleep(0)
  expect(reported).toEqual(["p1", "p2"])
})

test("dispose runs last plugin first, with each plugin as `this`", async () => {
  const order = []
  const plugins = ["a", "b"].map((id) => ({
    id,
    async dispose() {
      order.push(this.id)
    },
  }))
  await createDispatcher(named(plugins)).dispose()
  expect(order).toEqual(["b", "a"])
})
