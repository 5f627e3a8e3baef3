import type { Database, SQLQueryBindings, Statement } from "bun:sqlite"
import { setImmediate as nextTurn } from "node:timers/promises"
import { type Admission, type Job, type Log, laneOf, type Progress } from "../job.ts"
import { OPEN, openDatabase } from "./database.ts"

/** `queued`: it is in SQS. `taken`: a worker here has it from there. `merged`: a newer event of its burst runs instead. */
export const STATES = ["pending", "running", "done", "dead", "merged", "queued", "taken"] as const
export type State = (typeof STATES)[number]

export interface Delivery {
  seq: number
  state: State
  due: number
  job: Job
  progress: Progress
}

type Row = Omit<Delivery, "job" | "progress"> & {
  job: string
  raw: Uint8Array<ArrayBuffer> | null
  progress: string
  since: number
  lane: string | null
}

const FINGERPRINT_MS = 5 * 60_000
const DAY_MS = 86_400_000

function parse({ seq, state, due, job, raw, progress }: Row): Delivery {
  const delivery: Delivery = { seq, state, due, job: JSON.parse(job), progress: JSON.parse(progress) }
  if (raw !== null) delivery.job.values.__raw__ = Buffer.from(Bun.inflateSync(raw)).toString()
  return delivery
}

/** The columns `job` and `raw`. */
function pack(job: Job): [string, Uint8Array | null] {
  const raw = job.values.__raw__
  if (raw === undefined) return [JSON.stringify(job), null]
  return [JSON.stringify({ ...job, values: { ...job.values, __raw__: undefined } }), Bun.deflateSync(raw, { level: 1 })]
}

/** One project's deliveries, in SQLite. Several processes may have it open. */
export class Store {
  readonly #database: Database
  readonly #statements = new Map<string, Statement>()
  #closed = false

  constructor(folder: string, log: Log) {
    this.#database = openDatabase(folder, log)
  }

  /** Statements are cached here because the cache of `Database.query` holds only 20. */
  #sql<Result = Row>(text: string): Statement<Result, SQLQueryBindings[]> {
    if (!this.#statements.has(text)) this.#statements.set(text, this.#database.prepare(text))
    return this.#statements.get(text) as Statement<Result, SQLQueryBindings[]>
  }

  #rows(text: string, ...values: SQLQueryBindings[]): Row[] {
    return this.#sql(text).all(...values)
  }

  /** All of `work` is on the disk when this returns, or none of it. */
  transaction<Result>(work: () => Result): Result {
    this.#database.run("BEGIN IMMEDIATE")
    try {
      const result = work()
      this.#database.run("COMMIT")
      return result
    } catch (error) {
      if (this.#database.inTransaction) this.#database.run("ROLLBACK")
      throw error
    }
  }

  /** False if the route has this id already. */
  #insert(job: Job, kept?: Progress, due = Date.now(), since = due, burst: string | null = null): boolean {
    const lane = laneOf(job)
    const blocked = lane !== null && this.#sql(`SELECT 1 FROM deliveries WHERE lane = ? AND ${OPEN}`).get(lane) ? 1 : 0
    const [direct, progress] = [job.direct || kept ? 1 : 0, kept ? JSON.stringify(kept) : "{}"]
    const insert = this.#sql(
      "INSERT INTO deliveries VALUES (NULL, ?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    )
    return insert.run(job.route, job.id, due, since, direct, blocked, lane, burst, progress, ...pack(job)).changes > 0
  }

  #unblock(lane: string | null): void {
    if (lane === null) return
    const head = `SELECT seq FROM deliveries WHERE lane = ? AND ${OPEN} ORDER BY seq LIMIT 1`
    this.#sql(`UPDATE deliveries SET blocked = 0 WHERE seq = (${head})`).run(lane)
  }

  #twinOf({ id, route, fingerprint, receivedAt }: Job): Row | undefined {
    if (!fingerprint) return this.#rows("SELECT * FROM deliveries WHERE id = ? AND route = ?", id, route)[0]
    const recent = "SELECT * FROM deliveries WHERE id > ? AND id < ? AND route = ? AND job ->> 'receivedAt' > ?"
    return this.#rows(recent, `${fingerprint}-`, `${fingerprint}.`, route, receivedAt - FINGERPRINT_MS)[0]
  }

  /** Adds a job, inside a transaction. The twin of a dead delivery gives that another go. */
  admit(job: Job, hasRoom: boolean): Admission {
    if (hasRoom && !job.fingerprint && !job.burst && this.#insert(job)) return "accepted"
    const twin = this.#twinOf(job)
    if (twin) job.id = parse(twin).job.id
    if (twin && twin.state !== "dead") return "duplicate"
    if (!hasRoom) return "full"
    if (twin) this.requeue({ ...parse(twin), job })
    else if (job.burst) this.#joinBurst(job, job.burst)
    else this.#insert(job)
    return "accepted"
  }

  #joinBurst(job: Job, { key, windowMs, maxWaitMs }: NonNullable<Job["burst"]>): void {
    const [now, burst] = [Date.now(), `${job.route}\n${key}`]
    const [older] = this.#rows(
      "UPDATE deliveries SET state = 'merged', burst = NULL, due = ?, progress = ? WHERE burst = ? RETURNING since, lane",
      ...[now, JSON.stringify({ reason: `Merged into ${job.id}.` }), burst],
    )
    const since = older?.since ?? now
    this.#unblock(older?.lane ?? null)
    this.#insert(job, undefined, Math.min(now + windowMs, since + maxWaitMs), since, burst)
  }

  /** Puts a finished delivery at the back of the queue, inside a transaction. A reply that was never posted is kept. */
  requeue({ seq, state, job, progress }: Delivery, rerun = false): void {
    const { outcome, sessionID, masked, reply } = progress
    const kept = state === "dead" && reply !== undefined && !rerun ? { outcome, sessionID, masked, reply } : undefined
    this.#sql("DELETE FROM deliveries WHERE seq = ?").run(seq)
    this.#insert({ ...job, replayedAt: Date.now() }, kept)
  }

  /** Takes the next delivery that is due. `direct` ones need no agent. */
  claim(direct: boolean): Delivery | undefined {
    const next = `SELECT seq FROM deliveries WHERE ${OPEN} AND state = 'pending' AND blocked = 0 AND direct = ? AND due <= ?
      ORDER BY due, seq LIMIT 1`
    const values = [direct ? 1 : 0, Date.now()]
    // Looking first keeps an idle worker from taking the write lock.
    if (!this.#sql(next).get(...values)) return undefined
    const taken = `UPDATE deliveries SET state = 'running', burst = NULL WHERE seq = (${next}) RETURNING *`
    return this.#rows(taken, ...values).map(parse)[0]
  }

  /** Changes a delivery, unless it has left the state that `delivery` has. */
  update({ seq, job, state: from }: Delivery, state: State, progress: Progress, due = Date.now()): void {
    const direct = job.direct || progress.reply !== undefined ? 1 : 0
    this.transaction(() => {
      this.#sql("UPDATE deliveries SET state = ?, progress = ?, due = ?, direct = ? WHERE seq = ? AND state = ?").run(
        ...[state, JSON.stringify(progress), Math.round(due), direct, seq, from],
      )
      this.#unblock(laneOf(job))
    })
  }

  /** Notes that a worker here has a job from SQS. */
  adopt(job: Job, progress: Progress): Delivery {
    const upsert = `INSERT INTO deliveries VALUES (NULL, ?, ?, 'taken', ?, 0, 0, 0, NULL, NULL, ?, ?, ?)
      ON CONFLICT (id, route) DO UPDATE SET state = 'taken', due = excluded.due, progress = excluded.progress,
      job = excluded.job, raw = excluded.raw RETURNING *`
    return this.transaction(() => {
      const [row] = this.#rows(upsert, job.route, job.id, Date.now(), JSON.stringify(progress), ...pack(job))
      this.#unblock(laneOf(job))
      return parse(row as Row)
    })
  }

  release({ seq }: Delivery): void {
    this.#sql("UPDATE deliveries SET state = 'pending' WHERE seq = ? AND state = 'running'").run(seq)
  }

  /** Gives back what a process that has gone was holding. */
  recover(): void {
    const counted = "json_set(progress, '$.crashes', coalesce(progress ->> 'crashes', 0) + 1)"
    this.#sql(
      `UPDATE deliveries SET state = 'pending', progress = ${counted} WHERE ${OPEN} AND state = 'running'`,
    ).run()
  }

  countOpen(): number {
    return this.#sql<{ open: number }>(`SELECT count(*) AS open FROM deliveries WHERE ${OPEN}`).get()?.open ?? 0
  }

  counts(): Partial<Record<State, number>> {
    return Object.fromEntries(this.#sql("SELECT state, count(*) FROM deliveries GROUP BY state").values())
  }

  /** Newest first. `id` may be the start of one. */
  list(query: { id?: string; route?: string; state?: string; limit: number }): Delivery[] {
    const { id, route = null, state = null, limit } = query
    const rest = "route = coalesce(?, route) AND state = coalesce(?, state) ORDER BY seq DESC LIMIT ?"
    const select = (where: string, ...values: string[]): Delivery[] =>
      this.#rows(`SELECT * FROM deliveries WHERE ${where}${rest}`, ...values, route, state, limit).map(parse)
    if (id === undefined) return select("")
    const exact = select("id = ? AND ", id)
    return exact.length > 0 ? exact : select("id > ? AND id < ? AND ", id, `${id}~`)
  }

  sessionOf(lane: string): string | undefined {
    return this.#sql<{ id: string }>("SELECT id FROM sessions WHERE lane = ?").get(lane)?.id
  }

  keepSession(lane: string, id: string): void {
    this.#sql("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)").run(lane, id, Date.now())
  }

  /** In steps, so that intake goes on meanwhile. Unfinished deliveries stay, however old. */
  async prune(days: number, now = Date.now()): Promise<void> {
    const step = `DELETE FROM deliveries WHERE seq IN (SELECT seq FROM deliveries
      WHERE seq > ? AND NOT ${OPEN} AND due < iif(state = 'dead', ?, ?) ORDER BY seq LIMIT 1000) RETURNING seq`
    this.#sql("DELETE FROM sessions WHERE used < ?").run(now - Math.max(90, days) * DAY_MS)
    for (let after = 0; after >= 0 && !this.#closed; await nextTurn()) {
      const gone = this.#rows(step, after, now - 4 * days * DAY_MS, now - days * DAY_MS)
      after = Math.max(-1, ...gone.map(({ seq }) => seq))
    }
  }

  close(): void {
    this.#closed = true
    // SQLite keeps the file open while any statement is not finalized.
    for (const statement of this.#statements.values()) statement.finalize()
    this.#database.close()
  }
}
