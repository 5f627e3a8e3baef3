import { randomBytes } from "node:crypto"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import { type Env, folders, messageOf, openStore } from "@agent-perks/system"
import { z } from "zod"
import { type Fingerprint, fingerprintSchema } from "./fingerprints.ts"

type Report = (message: string) => void

const keySchema = z.object({ key: z.string().regex(/^[0-9a-f]{64}$/) })
const fileSchema = z.object({ fingerprints: z.array(fingerprintSchema) })

export function stateFolder(env: Env): string {
  return join(folders(env).state, "vibeguard")
}

/** The random key that makes placeholders the same after a restart. It is made on first use. */
export async function loadKey(folder: string, report: Report): Promise<Buffer> {
  const store = openStore({
    file: join(folder, "key.json"),
    version: 1,
    empty: () => ({ key: "" }),
    parse: keySchema.parse,
    report,
  })
  const key = store.read().key || (await store.update((data) => (data.key ||= randomBytes(32).toString("hex"))))
  return Buffer.from(key, "hex")
}

export interface FingerprintFile {
  persisted: Fingerprint[]
  /** Saves fingerprints in the background, so that a request does not wait for the disk. */
  persist(fingerprints: Fingerprint[]): void
  /** Resolves once everything passed to `persist` is on disk. */
  flush(): Promise<void>
}

const fileOf = (folder: string, sessionID: string): string =>
  join(folder, "sessions", `${encodeURIComponent(sessionID)}.json`)

/** The fingerprints of one session and its subagents. */
export function openFingerprintFile(folder: string, sessionID: string, report: Report): FingerprintFile {
  const empty = (): z.output<typeof fileSchema> => ({ fingerprints: [] })
  const store = openStore({ file: fileOf(folder, sessionID), version: 1, empty, parse: fileSchema.parse, report })
  const persisted = store.read().fingerprints
  const known = new Set(persisted.map(({ hash, kind }) => hash + kind))
  const unwritten: Fingerprint[] = []
  let writing = Promise.resolve()

  async function write(): Promise<void> {
    await nextTurn()
    const batch = unwritten.splice(0)
    try {
      await store.update((data) => {
        data.fingerprints = data.fingerprints.concat(batch)
      })
    } catch (error) {
      report(`VibeGuard could not record what it hid, and may miss it after a restart: ${messageOf(error)}`)
    }
  }

  return {
    persisted,
    persist(fingerprints) {
      for (const fingerprint of fingerprints) {
        if (known.has(fingerprint.hash + fingerprint.kind)) continue
        known.add(fingerprint.hash + fingerprint.kind)
        if (unwritten.push(fingerprint) === 1) writing = writing.then(write)
      }
    },
    flush: () => writing,
  }
}

export function deleteFingerprintFile(folder: string, sessionID: string): void {
  // Deleting the lock file is safe here, because nobody locks a deleted session's file again.
  for (const suffix of ["", ".lock"]) rmSync(fileOf(folder, sessionID) + suffix, { force: true })
}
