import { messageOf } from "@agent-perks/system"
import { CronExpressionParser } from "cron-parser"
import { expandFields, splitFields } from "./cron-fields.ts"
import { DAY, MINUTE, offsetAt } from "./zone.ts"

export interface Schedule {
  /** The first slot after an instant. Both are milliseconds since the epoch. */
  next(after: number): number
  /** The minutes of every hour at which the job's timer has to fire, whatever the system's time zone. */
  timerMinutes: number[]
}

/**
 * Returns a function that finds the next matching wall-clock time. cron-parser 5 is given UTC because, when asked just
 * after clocks go forward, it drops a time that the change skipped. `buildSchedule` applies the time zone instead.
 */
function wallClock(fields: string[]): (after: number) => number {
  try {
    const expression = CronExpressionParser.parse(fields.join(" "), { tz: "UTC" })
    expression.next()
    return (after) => {
      expression.reset(new Date(after))
      return expression.next().getTime()
    }
  } catch (error) {
    throw /day of month definition|loop limit/i.test(messageOf(error)) ? new Error("that date never comes") : error
  }
}

function buildSchedule(expression: string, zone: string): Schedule {
  const fields = expandFields(expression)
  const [minutes = "*", hours = "*"] = fields
  const hourly = hours === "*" || hours.split(",").length === 24
  const nextWall = wallClock(fields)
  const offsetsAround = (at: number): [number, number] => [offsetAt(zone, at - DAY), offsetAt(zone, at + DAY)]

  function next(after: number): number {
    let best = Number.POSITIVE_INFINITY
    // Around a daylight-saving change, a later wall-clock time can be an earlier instant, so several are compared.
    for (let wall = nextWall(after + Math.min(...offsetsAround(after))); ; wall = nextWall(wall)) {
      const [before, later] = offsetsAround(wall)
      if (wall - Math.max(before, later) >= best) return best
      if (before === later && wall - before > after) return Math.min(best, wall - before)
      const valid = [before, later].filter((offset) => offsetAt(zone, wall - offset) === offset)
      // A time that the change skips keeps the old offset, so 02:30 runs at 03:30. A time that it repeats runs only the
      // first time, unless the job runs in every hour anyway.
      const offsets = valid.length === 0 ? [before] : hourly ? valid : valid.slice(0, 1)
      best = Math.min(best, ...offsets.map((offset) => wall - offset).filter((instant) => instant > after))
    }
  }

  // Every zone, and every daylight-saving shift, is a multiple of 15 minutes from every other.
  const phases = new Set(minutes.split(",").map((minute) => Number(minute) % 15))
  const all = Array.from({ length: 60 }, (_, minute) => minute)
  return { next, timerMinutes: minutes === "*" ? all : all.filter((minute) => phases.has(minute % 15)) }
}

/** Parses a cron expression. It throws, with the cause, if the expression is invalid, ambiguous or never fires. */
export function parseSchedule({ cron, timezone }: { cron: string; timezone: string }): Schedule {
  try {
    return buildSchedule(cron, timezone)
  } catch (error) {
    throw new Error(`Cannot use the cron expression "${cron}": ${messageOf(error)}.`)
  }
}

export function nextSlots(schedule: Schedule, after: number, count: number): number[] {
  const slots: number[] = []
  while (slots.length < count) slots.push(schedule.next(slots.at(-1) ?? after))
  return slots
}

export const MAX_COUNTED_SLOTS = 100

/** The newest slot in (`after`, `now`], and how many there are, counted up to `MAX_COUNTED_SLOTS`. */
export function slotsBetween(schedule: Schedule, after: number, now: number): { latest: number; count: number } {
  let [latest, count] = [after, 0]
  for (let slot = schedule.next(after); slot <= now; slot = schedule.next(latest)) {
    latest = slot
    if (++count < MAX_COUNTED_SLOTS) continue
    // A year of minutes would take too long to walk through, so start again from near the end.
    let span = MINUTE
    while (schedule.next(now - span) > now) span *= 2
    return { latest: slotsBetween(schedule, now - span, now).latest, count }
  }
  return { latest, count }
}

/** Describes a schedule in words, such as "At 09:00, Monday through Friday (Europe/Berlin)". */
export async function describeSchedule({ cron, timezone }: { cron: string; timezone: string }): Promise<string> {
  const { default: cronstrue } = await import("cronstrue")
  // cronstrue understands only the three-letter names of months and weekdays.
  const fields = splitFields(cron).map((field) => field.replace(/([a-z]{3})[a-z]{2,}|(jun|jul)[ey]/gi, "$1$2"))
  const text = cronstrue.toString(fields.join(" ").toUpperCase(), { use24HourTimeFormat: true })
  return `${text} (${timezone})`
}
