export interface Clock {
  /** Milliseconds, on a clock that is never set and that stands still during a suspend. It starts at the calendar's time. */
  now(): number
  /** The calendar's time, in milliseconds since the epoch. */
  date(): number
  /** Calls `wake` after `ms`, and returns a function that cancels that. */
  after(ms: number, wake: () => void): () => void
}

export const systemClock: Clock = {
  now: () => Math.round(performance.timeOrigin + performance.now()),
  date: () => Date.now(),
  after(ms, wake) {
    const timer = setTimeout(wake, ms).unref()
    return () => clearTimeout(timer)
  },
}
