import { expect, test } from "bun:test"
import { neverBackwards } from "./steady-clock.ts"

test("after a step back the time goes on slowly, and is right again once the clock has caught up", () => {
  let [elapsed, step] = [0, 0]
  const now = neverBackwards(
    () => 1000 + elapsed + step,
    () => elapsed,
  )
  const at = (time, offset) => {
    ;[elapsed, step] = [time, offset]
    return now()
  }
  expect([at(10, 0), at(20, -100), at(110, -100), at(300, -100), at(310, 5000)]).toEqual([1010, 1015, 1060, 1200, 6310])
})
