// Runs each action once, and keeps what it has to say. A POST always leads on to a page that a reload can fetch again.

import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "@agent-perks/system"
import type { Offer } from "./parts.ts"

/** A POST waits this long for its action. After that, the page shows the action's progress. */
const WAIT_MS = 700
/** The same action again within this time is a double click. */
const REPEAT_MS = 3000
const SHOWN_MS = 60_000
const KEPT_NOTICES = 50

export interface Result {
  text: string
  isError?: boolean
  /** What the user may want to do next, such as an undo. */
  offers?: Offer[]
  /** How long the text can be trusted to stay true. */
  lastsMs?: number
  /** The draft that has been sent, and that the browser can forget. */
  sent?: string
}

export interface Notice extends Result {
  id: number
  state: "busy" | "done" | "failed"
  progress: string
  /** The reply that could not be sent, so that it need not be typed again. */
  typed?: string
}

export interface Action {
  /** What the page says meanwhile. */
  busy: string
  run(report: (progress: string) => void): Promise<Result>
}

export interface Notices {
  /** Returns the id of the notice. It is found by `ticket` too, which the browser has chosen before it could know that id. */
  perform(form: URLSearchParams, action: Action, ticket?: number): Promise<number>
  find(id: number | undefined): Notice | undefined
}

export function createNotices(): Notices {
  let known: { notice: Notice; request: string; ids: number[]; ended: Promise<void>; endedAt?: number }[] = []
  const ageOf = ({ endedAt = performance.now() }): number => performance.now() - endedAt

  function begin(form: URLSearchParams, { busy, run }: Action): (typeof known)[number] {
    const notice: Notice = { id: (known.at(-1)?.notice.id ?? 0) + 1, state: "busy", text: busy, progress: "" }
    const report = (progress: string): void => void Object.assign(notice, { progress })
    const ended = Promise.try(run, report)
      .catch((error): Result => ({ text: messageOf(error), isError: true }))
      .then((result) => {
        Object.assign(notice, result, result.isError ? { state: "failed", typed: form.get("text") } : { state: "done" })
        entry.endedAt = performance.now()
      })
    const entry: (typeof known)[number] = { notice, request: form.toString(), ids: [notice.id], ended }
    known = [...known.slice(-KEPT_NOTICES), entry]
    return entry
  }

  return {
    async perform(form, action, ticket) {
      const isRepeat = (entry: (typeof known)[number]): boolean =>
        entry.request === form.toString() &&
        (entry.notice.state === "busy" ||
          (entry === known.at(-1) && entry.notice.state === "done" && ageOf(entry) < REPEAT_MS))
      const { notice, ids, ended } = known.findLast(isRepeat) ?? begin(form, action)
      if (ticket) ids.push(ticket)
      await Promise.race([ended, sleep(WAIT_MS, undefined, { ref: false })])
      return notice.id
    },
    find(id) {
      const entry = known.find(({ ids }) => ids.includes(id ?? 0))
      if (entry?.notice.state !== "done") return entry?.notice
      // A later action may have made it untrue.
      const isOvertaken = known.some(
        (other) => other.notice.id > entry.notice.id && (other.endedAt ?? 0) > (entry.endedAt ?? 0),
      )
      return isOvertaken || ageOf(entry) > (entry.notice.lastsMs ?? SHOWN_MS) ? undefined : entry.notice
    },
  }
}
