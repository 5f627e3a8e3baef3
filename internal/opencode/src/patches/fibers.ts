// OpenCode is written with the Effect library, which keeps the fiber (its lightweight thread) that is running in a global.

export const CURRENT_FIBER = "~effect/Fiber/currentFiber"

/** Effect's HTTP client looks its `fetch` up under this key, and gets the one that was global when it first looked. */
export const FETCH_REFERENCE = "effect/http/FetchHttpClient/Fetch"

export interface FiberPrototype {
  getRef(reference: { key: string }): unknown
}

/** Finds it only while OpenCode is calling us, before the first `await`. */
export function findFibers(): FiberPrototype | undefined {
  const fiber = (globalThis as { [CURRENT_FIBER]?: object })[CURRENT_FIBER]
  return fiber && Object.getPrototypeOf(fiber)
}
