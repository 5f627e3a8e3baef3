import { AsyncLocalStorage } from "node:async_hooks"

// Message plugins have no `dispose`, and the guide's own example starts an interval that nothing ever clears. So their
// code runs in a scope, and the global timer functions look at whose code is calling.

export interface Scope {
  /** Runs the plugin's code. Timers set by it, then or later, keep no process alive, and a throw in one is reported. */
  run<Result>(work: () => Result): Result
  /** Stops the plugin's intervals. */
  close(): void
  isClosed(): boolean
}

interface Owner {
  closed: boolean
  intervals: Set<NodeJS.Timeout>
  onError(error: unknown): void
}

const owners = new AsyncLocalStorage<Owner | undefined>()
let watching = false

function watched<Setter extends typeof setTimeout | typeof setInterval>(set: Setter, repeats: boolean): Setter {
  return new Proxy(set, {
    apply(target, self, [callback, ...rest]) {
      const owner = owners.getStore()
      if (!owner || typeof callback !== "function") return Reflect.apply(target, self, [callback, ...rest])
      function guarded(this: unknown, ...args: unknown[]): void {
        new Promise((resolve) => resolve(callback.apply(this, args))).catch(owner?.onError)
      }
      const timer: NodeJS.Timeout = Reflect.apply(target, self, [guarded, ...rest])
      if (repeats && owner.closed) clearInterval(timer)
      else if (repeats) owner.intervals.add(timer)
      return timer.unref()
    },
  })
}

function watchTimers(): void {
  watching = true
  globalThis.setTimeout = watched(setTimeout, false)
  globalThis.setInterval = watched(setInterval, true)
  globalThis.clearInterval = new Proxy(clearInterval, {
    apply(target, self, args) {
      owners.getStore()?.intervals.delete(args[0])
      return Reflect.apply(target, self, args)
    },
  })
}

export function createScope(onError: (error: unknown) => void): Scope {
  if (!watching) watchTimers()
  const owner: Owner = { closed: false, intervals: new Set(), onError }
  return {
    run: (work) => owners.run(owner, work),
    isClosed: () => owner.closed,
    close() {
      owner.closed = true
      for (const timer of owner.intervals) clearInterval(timer)
      owner.intervals.clear()
    },
  }
}

/** Runs the host's own code outside any scope, when a plugin has called into it. */
export function outsideScopes<Result>(work: () => Result): Result {
  return owners.run(undefined, work)
}

function onStrayRejection(error: unknown): void {
  const owner = owners.getStore()
  if (owner) owner.onError(error)
  // Adding this listener has switched the runtime's default off, and the program's own rejections should still end it.
  else if (process.listenerCount("unhandledRejection") === 1) throw error
}

/** Keeps a promise that a plugin dropped from ending the process when it rejects. */
export function catchStrayRejections(): void {
  if (!process.listeners("unhandledRejection").includes(onStrayRejection))
    process.on("unhandledRejection", onStrayRejection)
}
