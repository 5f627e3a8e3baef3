// When the user last looked at the page, which is where "the night" begins.

import type { Ledger } from "@agent-perks/ledger"

const DAY_MS = 86_400_000
/** Looks that are closer together than this are one sitting, so the night does not vanish while it is being reviewed. */
const AWAY_MS = 3 * 3_600_000
const LONGEST_ABSENCE_MS = 14 * DAY_MS

/** When the sitting before this one ended. It is missing if there was none, or none lately. */
export function lastLook(ledger: Ledger): number | undefined {
  const [now, newest] = [Date.now(), ledger.mark("page seen")]
  const last = now - newest > AWAY_MS ? newest : ledger.mark("page seen before")
  return last > now - LONGEST_ABSENCE_MS && last < now ? last : undefined
}

export function noteLook(ledger: Ledger): void {
  ledger.setMark("page seen before", lastLook(ledger) ?? 0)
  ledger.setMark("page seen", Date.now())
}
