/** The pool may hold several connections that went idle together. */
const TRIES = 4

/**
 * Under `opencode serve`, OpenCode 1.19.5 gives plugins a client that calls their own process over HTTP. That server closes a
 * connection that has been idle for five seconds, without reading a request that is sent on it in the same moment. Such a call
 * has had no effect, so it is made again.
 */
export async function resendIfReset<Result>(call: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await call()
    } catch (error) {
      if (tries === TRIES || (error as NodeJS.ErrnoException | undefined)?.code !== "ECONNRESET") throw error
    }
  }
}
