// OpenCode 1.19.5 orders a session's messages by ids that it makes from `Date.now()`. After the clock is set back, it takes
// each new reply for an old one, and asks the model again and again until the clock has caught up.

/** Reads `wall`, but never goes back. Behind a step back it runs at half speed, until `wall` has caught up. */
export function neverBackwards(wall: () => number, elapsed: () => number): () => number {
  let [last, lastElapsed] = [wall(), elapsed()]
  return function now() {
    const since = elapsed()
    last = Math.max(wall(), last + (since - lastElapsed) / 2)
    lastElapsed = since
    return Math.floor(last)
  }
}

/** This is for a private host alone, since the user's own OpenCode has somebody there to stop it. */
export function steadyTheClock(): void {
  Date.now = neverBackwards(Date.now, () => performance.now())
}
