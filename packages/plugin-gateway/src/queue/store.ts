import type { Database, SQLQueryBindings, Statement } from "bun:sqlite"
import { setImmediate as nextTurn } from "node:timers/promises"
import {
  type Admission,
  type Delivery,
  type DeliveryProgress,
  forReplay,
  type Log,
  laneOf,
  START,
  type Tracked,
} from "../delivery.ts"
import { OPEN, openDeliveries, watchForLoss } from "./database.ts"

/**
 * `queued`: the delivery was sent to SQS. `taken`: a worker on this machine has received it from SQS. `merged`: a newer
 * event of the same burst runs instead.
 */
export const STATES = ["pending", "running", "done", "dead", "merged", "queued", "taken", "cancelled"] as const
export type State = (typeof STATES)[number]

export interface StoredDelivery extends Tracked {
  seq: number
  state: State
  due: number
}

type Row = Omit<StoredDelivery, "delivery" | "progress"> & {
  job: string
  raw: Uint8Array<ArrayBuffer> | null
  progress: string
  since: number
  lane: string | null
}

const FINGERPRINT_MS = 5 * 60_000
const DAY_MS = 86_400_000

function parse({ seq, state, due, job, raw, progress }: Row): StoredDelivery {
  const delivery: Delivery = JSON.parse(job)
  if (raw !== null) delivery.values.__raw__ = Buffer.from(Bun.inflateSync(raw)).toString()
  return { seq, state, due, delivery, progress: JSON.parse(progress) }
}

const isDirect = ({ direct }: Delivery, { stage }: DeliveryProgress): number => (direct || stage === "post" ? 1 : 0)

/** The values of the columns `job` and `raw`. */
function pack(delivery: Delivery): [string, Uint8Array | null] {
  const raw = delivery.values.__raw__
  if (raw === undefined) return [JSON.stringify(delivery), null]
  return [
    JSON.stringify({ ...delivery, values: { ...delivery.values, __raw__: undefined } }),
    Bun.deflateSync(raw, { level: 1 }),
  ]
}

/** One project's deliveries, in SQLite. Several processes may have it open. */
export class Store {
  readonly #database: Database
  readonly #statements = new Map<string, Statement>()
  #closed = false
  /** Throws if the files have been deleted, replaced or cut, so that what is committed would not be found again. */
  readonly requireIntact: () => void

  constructor(folder: string, log: Log) {
    this.#database = openDeliveries(folder, log)
    this.requireIntact = watchForLoss(folder, log)
  }

  /** Statements are cached here because the cache of `Database.query` holds only 20. */
  #sql<Result = Row>(text: string): Statement<Result, SQLQueryBindings[]> {
    if (!this.#statements.has(text)) this.#statements.set(text, this.#database.prepare(text))
    return this.#statements.get(text) as Statement<Result, SQLQueryBindings[]>
  }

  /** When this returns, all of `work`'s changes are on disk. If it throws, none are. */
  transaction<Result>(work: () => Result): Result {
    return this.#database.transaction(work).immediate()
  }

  /** Returns false if the route already has a delivery with this id. */
  #insert(delivery: Delivery, from = START, due = Date.now(), since = due, burst: string | null = null): boolean {
    const lane = laneOf(delivery)
    const blocked = lane !== null && this.#sql(`SELECT 1 FROM deliveries WHERE lane = ? AND ${OPEN}`).get(lane) ? 1 : 0
    const [direct, progress] = [isDirect(delivery, from), JSON.stringify(from)]
    const insert = this.#sql(
      "INSERT INTO deliveries VALUES (NULL, ?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    )
    return (
      insert.run(delivery.route, delivery.id, due, since, direct, blocked, lane, burst, progress, ...pack(delivery))
        .changes > 0
    )
  }

  #unblock(lane: string | null): void {
    if (lane === null) return
    const head = `SELECT seq FROM deliveries WHERE lane = ? AND ${OPEN} ORDER BY seq LIMIT 1`
    this.#sql(`UPDATE deliveries SET blocked = 0 WHERE seq = (${head})`).run(lane)
  }

  #findDuplicate({ id, route, fingerprint, receivedAt }: Delivery): Row | undefined {
    if (!fingerprint) return this.#sql("SELECT * FROM deliveries WHERE id = ? AND route = ?").all(id, route)[0]
    const recent =
      "SELECT * FROM deliveries WHERE id > ? AND id < ? AND route = ? AND abs((job ->> 'receivedAt') - ?) < ?"
    return this.#sql(recent).all(`${fingerprint}-`, `${fingerprint}.`, route, receivedAt, FINGERPRINT_MS)[0]
  }

  /** Adds a delivery. Call it inside a transaction. A duplicate of a dead delivery queues that delivery again. */
  admit(delivery: Delivery, hasRoom: boolean): Admission {
    if (hasRoom && !delivery.fingerprint && !delivery.burst && this.#insert(delivery)) return "accepted"
    const duplicate = this.#findDuplicate(delivery)
    if (duplicate) delivery.id = parse(duplicate).delivery.id
    if (duplicate && duplicate.state !== "dead") return "duplicate"
    if (!hasRoom) return "full"
    if (duplicate) this.requeue({ ...parse(duplicate), delivery })
    else if (delivery.burst) this.#joinBurst(delivery, delivery.burst)
    else this.#insert(delivery)
    return "accepted"
  }

  #joinBurst(delivery: Delivery, { key, windowMs, maxWaitMs }: NonNullable<Delivery["burst"]>): void {
    const [now, burst] = [Date.now(), `${delivery.route}\n${key}`]
    const merge = this.#sql(
      "UPDATE deliveries SET state = 'merged', burst = NULL, due = ?, progress = ? WHERE burst = ? RETURNING since, lane",
    )
    const [older] = merge.all(now, JSON.stringify({ ...START, reason: `Merged into ${delivery.id}.` }), burst)
    const since = older?.since ?? now
    this.#unblock(older?.lane ?? null)
    this.#insert(delivery, START, Math.min(now + windowMs, since + maxWaitMs), since, burst)
  }

  /** Queues a finished delivery again, keeping a reply that was never posted. Call it inside a transaction. */
  requeue({ seq, state, delivery, progress }: StoredDelivery, rerun = false): void {
    this.#sql("DELETE FROM deliveries WHERE seq = ?").run(seq)
    this.#insert({ ...delivery, replayedAt: Date.now() }, state === "dead" && !rerun ? forReplay(progress) : START)
  }

  /** A wait that began in the future was timed by a clock that has since been set back, so it begins again now. */
  #correctClock(): void {
    const ahead = `${OPEN} AND state = 'pending' AND blocked = 0 AND direct IN (0, 1) AND due > ?1 AND since > ?1`
    const now = Date.now()
    if (this.#sql(`SELECT 1 FROM deliveries WHERE ${ahead}`).get(now))
      this.#sql(`UPDATE deliveries SET due = due - since + ?1, since = ?1 WHERE ${ahead}`).run(now)
  }

  /** Claims the next delivery that is due. `direct` selects between those that need no run and those that do. */
  claim(direct: boolean): StoredDelivery | undefined {
    const next = `SELECT seq FROM deliveries WHERE ${OPEN} AND state = 'pending' AND blocked = 0 AND direct = ? AND due <= ?
      ORDER BY due, seq LIMIT 1`
    this.#correctClock()
    const values = [direct ? 1 : 0, Date.now()]
    // Reading first keeps an idle worker from taking the write lock.
    if (!this.#sql(next).get(...values)) return undefined
    const taken = `UPDATE deliveries SET state = 'running', burst = NULL WHERE seq = (${next}) RETURNING *`
    return this.#sql(taken)
      .all(...values)
      .map(parse)[0]
  }

  /** Updates a delivery, unless its state has changed since it was read. */
  update(
    { seq, delivery, state: from }: StoredDelivery,
    state: State,
    progress: DeliveryProgress,
    due = Date.now(),
  ): void {
    const update = this.#sql(
      "UPDATE deliveries SET state = ?, progress = ?, due = ?, since = ?, direct = ? WHERE seq = ? AND state = ?",
    )
    this.transaction(() => {
      update.run(state, JSON.stringify(progress), Math.round(due), Date.now(), isDirect(delivery, progress), seq, from)
      this.#unblock(laneOf(delivery))
    })
  }

  /** Records that a worker on this machine has received a delivery from SQS. */
  adopt(delivery: Delivery, progress: DeliveryProgress): StoredDelivery {
    const upsert = `INSERT INTO deliveries VALUES (NULL, ?, ?, 'taken', ?, 0, 0, 0, NULL, NULL, ?, ?, ?)
      ON CONFLICT (id, route) DO UPDATE SET state = 'taken', due = excluded.due, progress = excluded.progress,
      job = excluded.job, raw = excluded.raw RETURNING *`
    return this.transaction(() => {
      const [row] = this.#sql(upsert).all(
        delivery.route,
        delivery.id,
        Date.now(),
        JSON.stringify(progress),
        ...pack(delivery),
      )
      this.#unblock(laneOf(delivery))
      return parse(row as Row)
    })
  }

  release({ seq }: StoredDelivery): void {
    this.#sql("UPDATE deliveries SET state = 'pending' WHERE seq = ? AND state = 'running'").run(seq)
  }

  /** Requeues the deliveries that a crashed process left running, and counts the crash on each. */
  recover(): void {
    const counted = "json_set(progress, '$.crashes', coalesce(progress ->> 'crashes', 0) + 1)"
    this.#sql(
      `UPDATE deliveries SET state = 'pending', progress = ${counted} WHERE ${OPEN} AND state = 'running'`,
    ).run()
  }

  /** Drops the deliveries that wait, here or in SQS, and returns them. */
  cancel({ id, route }: { id?: string; route?: string }): StoredDelivery[] {
    const update = `UPDATE deliveries SET state = 'cancelled', burst = NULL, due = ? WHERE state IN ('pending', 'queued')
      AND id = coalesce(?, id) AND route = coalesce(?, route) RETURNING *`
    return this.transaction(() => {
      const rows = this.#sql(update).all(Date.now(), id ?? null, route ?? null)
      for (const lane of new Set(rows.map(({ lane }) => lane))) this.#unblock(lane)
      return rows.map(parse)
    })
  }

  countOpen(): number {
    return this.#sql<{ open: number }>(`SELECT count(*) AS open FROM deliveries WHERE ${OPEN}`).get()?.open ?? 0
  }

  counts(): Partial<Record<State, number>> {
    return Object.fromEntries(this.#sql("SELECT state, count(*) FROM deliveries GROUP BY state").values())
  }

  /** Lists deliveries, newest first. `id` may be a prefix. */
  list(query: { id?: string; route?: string; state?: string; limit: number }): StoredDelivery[] {
    const { id, route = null, state = null, limit } = query
    const rest = "route = coalesce(?, route) AND state = coalesce(?, state) ORDER BY seq DESC LIMIT ?"
    const select = (where: string, ...values: string[]): StoredDelivery[] =>
      this.#sql(`SELECT * FROM deliveries WHERE ${where}${rest}`)
        .all(...values, route, state, limit)
        .map(parse)
    if (id === undefined) return select("")
    const exact = select("id = ? AND ", id)
    return exact.length > 0 ? exact : select("id > ? AND id < ? AND ", id, `${id}~`)
  }

  /** Each route that has a delivery here, with how many of them wait. */
  routes(): Map<string, number> {
    const waiting = `SELECT route, count(*) AS count FROM deliveries WHERE ${OPEN} AND state = 'pending' GROUP BY route`
    const counts = ["SELECT DISTINCT route, 0 AS count FROM deliveries", waiting]
    return new Map(
      counts
        .flatMap((sql) => this.#sql<{ route: string; count: number }>(sql).all())
        .map(({ route, count }) => [route, count]),
    )
  }

  sessionOf(lane: string): string | undefined {
    return this.#sql<{ id: string }>("SELECT id FROM sessions WHERE lane = ?").get(lane)?.id
  }

  keepSession(lane: string, id: string): void {
    this.#sql("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)").run(lane, id, Date.now())
  }

  /** Deletes old finished deliveries in batches, so that the intake is not blocked. Unfinished ones are always kept. */
  async prune(days: number, now = Date.now()): Promise<void> {
    const step = `DELETE FROM deliveries WHERE seq IN (SELECT seq FROM deliveries
      WHERE seq > ? AND NOT ${OPEN} AND due < iif(state = 'dead', ?, ?) ORDER BY seq LIMIT 1000) RETURNING seq`
    this.#sql("DELETE FROM sessions WHERE used < ?").run(now - Math.max(90, days) * DAY_MS)
    for (let after = 0; after >= 0 && !this.#closed; await nextTurn()) {
      const deleted = this.#sql(step).all(after, now - 4 * days * DAY_MS, now - days * DAY_MS)
      after = Math.max(-1, ...deleted.map(({ seq }) => seq))
    }
  }

  close(): void {
    this.#closed = true
    // SQLite keeps the file open while any statement is not finalized.
    for (const statement of this.#statements.values()) statement.finalize()
    this.#database.close()
  }
}
