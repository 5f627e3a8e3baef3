import { messageOf } from "@agent-perks/system"
import { CronExpressionParser } from "cron-parser"
import { expandFields, splitFields } from "./cron-fields.ts"
import { DAY, MINUTE, offsetAt } from "./zone.ts"

export interface Schedule {
  /** The first slot after an instant. Both are milliseconds since the epoch. */
  next(after: number): number
  /** The minutes of every hour at which the system has to wake us, whatever its own time zone. */
  wakeMinutes: number[]
}

/** Finds the next matching time on a clock that never changes. Daylight saving is applied afterwards. */
function wallClock(fields: string[]): (after: number) => number {
  const [minute, hour, day, month, weekday] = fields
  // Two restricted day fields mean either. Apart, one that never comes does not take the other with it.
  const halves =
    day === "*" || weekday === "*"
      ? [[day, weekday]]
      : [
          [day, "*"],
          ["*", weekday],
        ]
  const parsed = halves.flatMap(([days, weekdays]) => {
    try {
      const expression = CronExpressionParser.parse(`${minute} ${hour} ${days} ${month} ${weekdays}`, { tz: "UTC" })
      expression.next()
      return [expression]
    } catch (error) {
      if (/day of month definition|loop limit/i.test(messageOf(error))) return []
      throw error
    }
  })
  if (parsed.length === 0) throw new Error("that date never comes")
  return (after) =>
    Math.min(
      ...parsed.map((expression) => {
        expression.reset(new Date(after))
        return expression.next().getTime()
      }),
    )
}

function build(expression: string, zone: string): Schedule {
  const fields = expandFields(expression)
  const [minutes = "*", hours = "*"] = fields
  const hourly = hours === "*" || hours.split(",").length === 24
  const nextWall = wallClock(fields)
  const offsetsAround = (at: number): [number, number] => [offsetAt(zone, at - DAY), offsetAt(zone, at + DAY)]

  function next(after: number): number {
    let best = Number.POSITIVE_INFINITY
    // Around a change of clocks, later on the wall can be earlier in fact.
    for (let wall = nextWall(after + Math.min(...offsetsAround(after))); ; wall = nextWall(wall)) {
      const [before, later] = offsetsAround(wall)
      if (wall - Math.max(before, later) >= best) return best
      if (before === later && wall - before > after) return Math.min(best, wall - before)
      const real = [before, later].filter((offset) => offsetAt(zone, wall - offset) === offset)
      // A time that is left out runs as long after the change as it would have. One that repeats runs the first time,
      // unless the job runs in every hour anyway.
      const offsets = real.length === 0 ? [before] : hourly ? real : real.slice(0, 1)
      best = Math.min(best, ...offsets.map((offset) => wall - offset).filter((instant) => instant > after))
    }
  }

  // Every zone, and every daylight-saving shift, is a multiple of 15 minutes from every other.
  const phases = new Set(minutes.split(",").map((minute) => Number(minute) % 15))
  const all = Array.from({ length: 60 }, (_, minute) => minute)
  return { next, wakeMinutes: minutes === "*" ? all : all.filter((minute) => phases.has(minute % 15)) }
}

/** The one reader of cron expressions. Throws, with the cause, on any that is unclear or never fires. */
export function parseSchedule({ cron, timezone }: { cron: string; timezone: string }): Schedule {
  try {
    return build(cron, timezone)
  } catch (error) {
    throw new Error(`Cannot use the cron expression "${cron}": ${messageOf(error)}.`)
  }
}

export function nextSlots(schedule: Schedule, after: number, count: number): number[] {
  const slots: number[] = []
  while (slots.length < count) slots.push(schedule.next(slots.at(-1) ?? after))
  return slots
}

export const MOST_COUNTED = 100

/** The newest slot in (`after`, `now`], and how many there are, counted up to `MOST_COUNTED`. */
export function slotsBetween(schedule: Schedule, after: number, now: number): { latest: number; count: number } {
  let [latest, count] = [after, 0]
  for (let slot = schedule.next(after); slot <= now; slot = schedule.next(latest)) {
    latest = slot
    if (++count < MOST_COUNTED) continue
    // A year of minutes would take too long to walk through, so start again from near the end.
    let span = MINUTE
    while (schedule.next(now - span) > now) span *= 2
    return { latest: slotsBetween(schedule, now - span, now).latest, count }
  }
  return { latest, count }
}

/** "At 09:00, Monday through Friday (Europe/Berlin)" */
export async function meaningOf({ cron, timezone }: { cron: string; timezone: string }): Promise<string> {
  const { default: words } = await import("cronstrue")
  const fields = splitFields(cron).map((field) => field.replace(/([a-z]{3})[a-z]{2,}|(jun|jul)[ey]/gi, "$1$2"))
  const text = words.toString(fields.join(" ").toUpperCase(), { use24HourTimeFormat: true })
  return `${text} (${timezone})`
}
