import { existsSync, readFileSync, renameSync } from "node:fs"
import { messageOf } from "./errors.ts"
import { writeAtomic } from "./files.ts"
import { withLock } from "./lock.ts"

export interface StoreOptions<Data> {
  file: string
  version: number
  empty(): Data
  /** Checks what was read, such as a zod schema's `parse`. */
  parse(stored: unknown): Data
  /** What turns the data of each older format into that of the next. The file itself changes at its next update. */
  migrations?: Record<number, (stored: never) => object>
  /** Called when the file cannot be read. */
  report(message: string): void
}

export interface Store<Data> {
  read(): Data
  /** Reads, lets `change` alter the data, and writes it back, all under a lock shared with other processes. */
  update<Result>(change: (data: Data) => Result | Promise<Result>): Promise<Result>
}

/** A private JSON file with a format `version`. One from a newer release is refused and left alone. */
export function openStore<Data extends object>(options: StoreOptions<Data>): Store<Data> {
  const { file, version } = options

  function read(setAside: boolean): Data {
    if (!existsSync(file)) return options.empty()
    const text = readFileSync(file, "utf8")
    let found = version
    let isMigrating = false
    try {
      let { version: storedVersion, ...data } = JSON.parse(text)
      isMigrating = true
      for (found = storedVersion; options.migrations?.[found]; found++)
        data = options.migrations[found]?.(data as never)
      isMigrating = false
      if (found !== version) throw new Error(`it has format ${found}, and this release reads format ${version}`)
      return options.parse(data)
    } catch (error) {
      // A migration may fail for a cause that passes, such as a full disk, so the file stays as it is.
      if (isMigrating) throw new Error(`Cannot read ${file}: ${messageOf(error)}`)
      if (found > version) throw new Error(`Cannot open ${file}: ${messageOf(error)}. Upgrade Perks.`)
      // Only the lock's holder may move the file: another reader could be moving a freshly written one.
      const aside = `${file}.unreadable-${Date.now()}`
      if (setAside) renameSync(file, aside)
      options.report(`Cannot read ${file} (${messageOf(error)})${setAside ? `. It is kept as ${aside}` : ""}`)
      return options.empty()
    }
  }

  return {
    read: () => read(false),
    update: (change) =>
      withLock(`${file}.lock`, async () => {
        const data = read(true)
        const result = await change(data)
        writeAtomic(file, `${JSON.stringify({ version, ...data }, null, 2)}\n`)
        return result
      }),
  }
}
