import { renameSync } from "node:fs"
import { dirname, join } from "node:path"
import { fileSize } from "./files.ts"
import { tryLock } from "./lock.ts"

/** Renames a log that has reached `maxBytes`, and says whether it did. Of several processes that try at once, one does. */
export function rotateLog(file: string, maxBytes: number, archive: string): boolean {
  if (fileSize(file) < maxBytes) return false
  const release = tryLock(join(dirname(file), "rotate.lock"))
  try {
    if (!release || fileSize(file) < maxBytes) return false
    renameSync(file, archive)
    return true
  } finally {
    release?.()
  }
}
