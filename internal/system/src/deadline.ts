import { clearTimeout, setTimeout } from "node:timers"

/**
 * Rejects with `message` unless `work` settles within `ms`. The work itself is not stopped. The timer comes from
 * `node:timers` because the global one is wrapped while TinyAGI's plugins are loaded.
 */
export function withDeadline<Result>(work: PromiseLike<Result> | Result, ms: number, message: string): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(message)), ms)
    Promise.resolve(work).then(
      (result) => {
        clearTimeout(timer)
        resolve(result)
      },
      (error) => {
        clearTimeout(timer)
        reject(error)
      },
    )
  })
}

/** Rejects with the signal's reason if that is aborted before `work` settles. The work itself is not stopped. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason)
    if (signal.aborted) abort()
    signal.addEventListener("abort", abort)
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort))
  })
}
