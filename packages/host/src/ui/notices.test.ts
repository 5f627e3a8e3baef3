import { expect, test } from "bun:test"
import { createNotices } from "./notices.ts"

test("a notice goes once a later action may have made it untrue, or once its time is up", async () => {
  const notices = createNotices()
  const perform = (text, lastsMs) =>
    notices.perform(new URLSearchParams({ text }), { busy: "", run: async () => ({ text, lastsMs }) })
  const resumed = await perform("It was resumed.")
  expect(notices.find(resumed).text).toBe("It was resumed.")
  const paused = await perform("It was paused.")
  expect([notices.find(resumed), notices.find(paused).text]).toEqual([undefined, "It was paused."])
  const started = await perform("It was started.", 1)
  await Bun.sleep(5)
  expect(notices.find(started)).toBeUndefined()
})
