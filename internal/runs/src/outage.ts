// What a run does while its provider is in trouble: when it tries again, with which model, and when it gives up. It reads no
// clock and does no I/O. A backend tells it how each request went, and asks it before the next.

import type { EndCode, ProviderWait } from "@agent-perks/ledger"
import type { Trouble } from "@agent-perks/opencode"

const FIRST_WAIT_MS = 2000
/** Waits double as far as the first figure. They then grow with the outage, as far as the second. */
const [SHORT_WAIT_MS, LONGEST_WAIT_MS] = [30_000, 300_000]
/** How long a model may be in trouble before a fallback takes over. */
const PATIENCE_MS = 60_000
/** A goal or loop stops this long before the run's deadline, so the last try has to come sooner. */
const MARGIN_MS = 3000

export interface OutageSettings {
  /** `provider/model`, in order. */
  fallbacks: string[]
  /** How long a stream may be silent. */
  silenceMs: number
}

/** What the run is told: a wait has begun, changed or ended (`null`), or another model takes over. `waitedMs` is that of earlier waits. */
export type OutageNews = { wait: ProviderWait | null; waitedMs: number } | { warning: string }

export interface GivingUp {
  outcome: "failed"
  code: EndCode
  reason: string
}

/** What becomes of a request: it is sent at a time, it is made again with another model, or the run ends. */
export type Plan = { at: number } | { switchTo: string } | { end: GivingUp }

interface Sickness {
  trouble: Trouble
  since: number
  failedAt: number
  /** Never, if no wait would help. */
  retryAt: number
  /** Whether a fallback may take over. */
  isSpent: boolean
}

const PASSING: Trouble["kind"][] = ["outage", "rate-limit", "quota"]
const CODES: Partial<Record<Trouble["kind"], EndCode>> = {
  auth: "provider-auth",
  "no-credit": "provider-no-credit",
  refused: "provider-error",
}

export const passesWithTime = ({ kind }: Trouble): boolean => PASSING.includes(kind)

function waitAfter({ kind, waitMs }: Trouble, lastedMs: number): number {
  const cap = Math.min(Math.max(lastedMs / 4, SHORT_WAIT_MS), LONGEST_WAIT_MS)
  if (waitMs) return Math.max(waitMs, Math.min(lastedMs, cap))
  return Math.max(kind === "quota" ? PATIENCE_MS : 0, Math.min(lastedMs + FIRST_WAIT_MS, cap))
}

export class Outage {
  fallbacks: string[] = []
  readonly #deadline: number
  readonly #tell: (news: OutageNews) => void
  readonly #sick = new Map<string, Sickness>()
  readonly #proven = new Set<string>()
  #wait: ProviderWait | undefined
  #waitedMs = 0
  #countedUntil = 0

  /** All times are on the clock of `deadline`. */
  constructor(deadline: number, tell: (news: OutageNews) => void) {
    this.#deadline = deadline
    this.#tell = tell
  }

  /** How much of the run has gone on waiting so far, with a silence that has not ended yet. */
  waitedMs(now: number, quietSince = now): number {
    return this.#waitedMs + now - (this.#wait?.since ?? Math.max(quietSince, this.#countedUntil))
  }

  /**
   * Notes a failed request for `model`, which stands in for `wanted` if that is another. `quietSince` is its last sign of life.
   * It returns false if the failure is only that request's own.
   */
  failed(model: string, wanted: string, trouble: Trouble, now: number, quietSince = now): boolean {
    // A fallback that cannot take the session over, as with too small a context, must not end a run that could wait.
    if (trouble.kind === "refused" && (model === wanted || this.#proven.has(model))) return false
    const { since = now, isSpent: wasSpent = false } = this.#sick.get(model) ?? {}
    const waitMs = passesWithTime(trouble) ? waitAfter(trouble, now - since) : Number.POSITIVE_INFINITY
    const isSpent = wasSpent || now - since >= PATIENCE_MS || waitMs >= PATIENCE_MS
    this.#sick.set(model, { trouble, since, failedAt: now, retryAt: now + waitMs, isSpent })
    if (passesWithTime(trouble) && !this.#wait) this.#waitedMs += now - Math.max(quietSince, this.#countedUntil)
    this.#countedUntil = now
    return true
  }

  /** A reply has begun, so the run no longer waits. The reply may still break off, so the back-off goes on. */
  answering(now: number): void {
    if (!this.#wait) return
    this.#waitedMs = this.waitedMs(now)
    this.#countedUntil = now
    this.#wait = undefined
    this.#tell({ wait: null, waitedMs: this.#waitedMs })
  }

  /** A reply has ended well. It ends only with its tools, such as a subagent, and says nothing of failures since `sentAt`. */
  answered(model: string, now: number, sentAt = now): void {
    this.#proven.add(model)
    if (sentAt < (this.#sick.get(model)?.failedAt ?? 0)) return
    this.answering(now)
    this.#sick.delete(model)
  }

  /** The model to ask in place of `wanted`: the first that is not spent, or else the one whose next try comes first. */
  choose(wanted: string): string {
    // A wrong key is a mistake to be put right, and no reason to send the code elsewhere.
    if (this.#sick.get(wanted)?.trouble.kind === "auth") return wanted
    const models = [wanted, ...this.fallbacks]
    const sooner = (a: string, b: string): string => (this.#retryAt(b) < this.#retryAt(a) ? b : a)
    return models.find((model) => !this.#sick.get(model)?.isSpent) ?? models.reduce(sooner)
  }

  /** Plans a request for `model`. Without `wanted`, no other model can take its place. */
  plan(model: string, wanted: string | undefined, now: number): Plan {
    const sickness = this.#sick.get(model)
    if (!sickness) return { at: now }
    const { trouble, retryAt, isSpent } = sickness
    const isTooLate = retryAt > this.#deadline - MARGIN_MS
    const other = wanted && isSpent ? this.choose(wanted) : model
    // A switch adds a message to the session, so models that are all down take turns only now and then.
    const gains = !this.#sick.get(other)?.isSpent || isTooLate || this.#retryAt(other) + LONGEST_WAIT_MS < retryAt
    if (other !== model && gains) {
      this.#tell({ warning: `${other} takes over from ${model} (runs.fallback_models): ${trouble.message}` })
      return { switchTo: other }
    }
    if (isTooLate) return { end: this.#givingUp(model, sickness) }
    if (this.#wait?.until !== retryAt && (retryAt > now || !this.#wait)) {
      this.#wait = { since: this.#wait?.since ?? now, until: retryAt, model, reason: trouble.message }
      this.#tell({ wait: this.#wait, waitedMs: this.#waitedMs })
    }
    return { at: retryAt }
  }

  #retryAt(model: string): number {
    return this.#sick.get(model)?.retryAt ?? 0
  }

  #givingUp(model: string, { trouble: { kind, message, waitMs }, retryAt }: Sickness): GivingUp {
    const code = CODES[kind]
    if (code) return { outcome: "failed", code, reason: message }
    const why =
      waitMs && waitMs >= PATIENCE_MS
        ? `The provider asks to wait until ${new Date(retryAt).toISOString()}, past the timeout`
        : `${model} was not back in time for the run's timeout`
    return { outcome: "failed", code: "provider-unavailable", reason: `${why}: ${message}` }
  }
}
