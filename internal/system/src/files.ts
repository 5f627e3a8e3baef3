import {
  closeSync,
  existsSync,
  fchmodSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { dirname } from "node:path"

export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
}

/**
 * Replaces a file so that a reader, or a crash, meets either the old content or the new. An existing file keeps its
 * permissions and a symbolic link stays one; a new file gets `mode`, by default private.
 */
export function writeAtomic(file: string, content: string | Uint8Array, mode = 0o600): void {
  const exists = existsSync(file)
  const target = exists ? realpathSync(file) : file
  const draft = `${target}.${crypto.randomUUID()}.tmp`
  mkdirSync(dirname(target), { recursive: true, mode: mode === 0o600 ? 0o700 : 0o755 })
  const descriptor = openSync(draft, "wx", mode)
  try {
    if (exists) fchmodSync(descriptor, statSync(target).mode)
    writeFileSync(descriptor, content)
    fsyncSync(descriptor)
    renameSync(draft, target)
  } finally {
    closeSync(descriptor)
    rmSync(draft, { force: true })
  }
}

/** The names in a folder, sorted. There are none if it is not a folder. */
export function listFolder(folder: string): string[] {
  return statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder).sort() : []
}

export const fileSize = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0
