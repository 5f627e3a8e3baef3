import { randomBytes } from "node:crypto"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import { type Env, folders, messageOf, openStore } from "@agent-perks/system"
import { z } from "zod"
import { type Fingerprint, fingerprintSchema } from "./fingerprints.ts"

type Report = (message: string) => void

const keySchema = z.object({ key: z.string().regex(/^[0-9a-f]{64}$/), id: z.string().optional() })
const fileSchema = z.object({ fingerprints: z.array(fingerprintSchema), keyID: z.string().optional() })

export interface MachineKey {
  bytes: Buffer
  /** Each session's record names the key that made it. A key from an older release has no id. */
  id: string | undefined
}

export function stateFolder(env: Env): string {
  return join(folders(env).state, "vibeguard")
}

/** The random key that makes placeholders the same after a restart. It is made on first use. */
export async function loadKey(folder: string, report: Report): Promise<MachineKey> {
  const store = openStore<z.output<typeof keySchema>>({
    file: join(folder, "key.json"),
    version: 1,
    empty: () => ({ key: "" }),
    parse: keySchema.parse,
    report,
  })
  const fresh = () => ({ key: randomBytes(32).toString("hex"), id: randomBytes(8).toString("hex") })
  const stored = store.read()
  const { key, id } = stored.key
    ? stored
    : await store.update((data) => (data.key ? data : Object.assign(data, fresh())))
  return { bytes: Buffer.from(key, "hex"), id }
}

/** A session's record of what was hidden cannot be used. */
export class LostRecordError extends Error {}

export interface FingerprintFile {
  persisted: Fingerprint[]
  /** Saves fingerprints in the background, so that a request does not wait for the disk. */
  persist(fingerprints: Fingerprint[]): void
  /** Resolves once everything passed to `persist` is on disk. */
  flush(): Promise<void>
}

const fileOf = (folder: string, sessionID: string): string =>
  join(folder, "sessions", `${encodeURIComponent(sessionID)}.json`)

/** The fingerprints of one session and its subagents. It throws if they are lost, since a secret could then be sent. */
export function openFingerprintFile(
  folder: string,
  sessionID: string,
  key: MachineKey,
  report: Report,
): FingerprintFile {
  const empty = (): z.output<typeof fileSchema> => ({ fingerprints: [] })
  const file = fileOf(folder, sessionID)
  const options = { file, version: 1, empty, parse: fileSchema.parse }
  function refuse(cause: string): never {
    throw new LostRecordError(
      `VibeGuard cannot tell which values it hid earlier in this session, because ${cause}. Start a new session. To go on with this one and risk sending them, delete ${file}`,
    )
  }
  const { fingerprints: persisted, keyID } = openStore({
    ...options,
    report: () => refuse("its record is damaged"),
  }).read()
  if (persisted.length > 0 && keyID !== key.id) refuse("its key.json was damaged or deleted")
  const store = openStore({ ...options, report })
  const all = [...persisted]
  const known = new Set(persisted.map(({ hash, kind }) => hash + kind))
  const unwritten: Fingerprint[] = []
  let writing = Promise.resolve()

  async function write(): Promise<void> {
    await nextTurn()
    const batch = unwritten.splice(0)
    for (const fingerprint of batch) all.push(fingerprint)
    try {
      await store.update((data) => {
        // If the file has been damaged or deleted since it was read, all that it held is written again.
        data.fingerprints = data.fingerprints.length > 0 ? data.fingerprints.concat(batch) : all
        data.keyID = key.id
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
