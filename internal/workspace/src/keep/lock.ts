// Whatever changes a checkout takes turns, and first deals with what a killed predecessor has left.

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Ledger } from "@agent-perks/ledger"
import { type Env, listFolder, makePrivateFolder, messageOf, tryLock, withLock } from "@agent-perks/system"
import { type Checkout, findCheckout } from "../checkout.ts"
import { digestOf, keepsFolder, lockFile } from "../folder.ts"
import { type Held, recoverTransaction } from "./transaction.ts"

/** The holder may be running a check for each of many changes. */
const LOCK_WAIT_MS = 6 * 3_600_000

const lockOf = (env: Env, digest: string): string => lockFile(env, `checkout-${digest}`)

const warn = (text: string): boolean => process.stderr.write(`perks: warning: ${text}\n`)

export async function recoverHeld(held: Held): Promise<void> {
  for (const note of await recoverTransaction(held)) warn(note)
}

function clear({ folder }: Pick<Held, "folder">): void {
  if (!existsSync(join(folder, "journal.json"))) rmSync(folder, { recursive: true, force: true })
}

/** Runs `work` while nobody else keeps, discards or undoes a change in that checkout. `onWait` is called if somebody does now. */
export function withCheckout<Result>(
  ledger: Ledger,
  checkout: Checkout,
  work: (held: Held) => Promise<Result>,
  onWait?: () => void,
): Promise<Result> {
  const digest = digestOf(checkout.root)
  const held = { ledger, checkout, folder: join(keepsFolder(ledger.env), digest) }
  const waiting = setTimeout(() => onWait?.(), 1000)
  async function locked(): Promise<Result> {
    clearTimeout(waiting)
    try {
      makePrivateFolder(held.folder)
      writeFileSync(join(held.folder, "root"), checkout.root)
      await recoverHeld(held)
      return await work(held)
    } finally {
      clear(held)
    }
  }
  return withLock(lockOf(ledger.env, digest), locked, LOCK_WAIT_MS)
}

export async function recoverAll(ledger: Ledger): Promise<void> {
  for (const digest of listFolder(keepsFolder(ledger.env))) {
    const release = tryLock(lockOf(ledger.env, digest))
    if (!release) continue
    const folder = join(keepsFolder(ledger.env), digest)
    try {
      const root = existsSync(join(folder, "root")) ? readFileSync(join(folder, "root"), "utf8") : ""
      // A checkout that is out of reach may come back, so its journal stays.
      const checkout = existsSync(root) && (await findCheckout(root, ledger.env))
      if (checkout) await recoverHeld({ ledger, checkout, folder })
      clear({ folder })
    } catch (error) {
      warn(`A keep was cut off, and cannot be taken back yet: ${messageOf(error)}`)
    } finally {
      release()
    }
  }
}
