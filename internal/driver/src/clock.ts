export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number
  /** Calls `wake` after `ms`, and returns a function that cancels that. */
  after(ms: number, wake: () => void): () => void
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, wake) {
    const timer = setTimeout(wake, ms).unref()
    return () => clearTimeout(timer)
  },
}
