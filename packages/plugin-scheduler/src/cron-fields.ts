// Fields are expanded here because cron-parser 5 refuses valid ones (`0,7`, `9-12,11-14`, `june`), accepts misleading ones
// (four fields, `*/90`, `H`), and does not name the field in most of its errors.

interface Field {
  name: string
  min: number
  max: number
  names?: string[]
  /** These forms go to cron-parser unchanged: a month's last day, and its last or nth weekday. */
  special?: RegExp
}

const MONTHS = "january february march april may june july august september october november december".split(" ")
const WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday".split(" ")
const FIELDS: Field[] = [
  { name: "minute", min: 0, max: 59 },
  { name: "hour", min: 0, max: 23 },
  { name: "day of the month", min: 1, max: 31, special: /^l$/ },
  { name: "month", min: 1, max: 12, names: MONTHS },
  { name: "weekday", min: 0, max: 7, names: WEEKDAYS, special: /^([0-7]|[a-z]{3})(l|#[1-5])$/ },
]

function numberOf(word: string, { name, min, max, names = [] }: Field): number {
  const named = names.findIndex((known) => word === known || word === known.slice(0, 3))
  const value = /^\d+$/.test(word) ? Number(word) : named < 0 ? Number.NaN : named + min
  if (!(value >= min && value <= max)) throw new Error(`the ${name} must be from ${min} to ${max}, not "${word}"`)
  return value
}

function expandItem(item: string, field: Field): (number | string)[] {
  if (field.special?.test(item)) return [item.toUpperCase()]
  if (/^h\b/.test(item)) throw new Error(`H picks a new ${field.name} each time that it is read, so choose a number`)
  const [whole, from, to, every] = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(item) ?? []
  if (!whole) throw new Error(`"${item}" is not a valid ${field.name}, range or step`)
  const weekday = field.names === WEEKDAYS
  const first = from ? numberOf(from, field) : field.min
  const given = to ? numberOf(to, field) : from && !every ? first : field.max
  // Sunday counts as 7 at the end of a range such as SAT-SUN.
  const last = weekday && given === 0 && first > 0 ? 7 : given
  if (last < first) throw new Error(`the range ${item} runs backwards, so write it as two, with a comma between`)
  const step = Number(every ?? 1)
  if (step < 1 || step > field.max - field.min + 1)
    throw new Error(`the step of ${item} does not fit: it counts within the ${field.name} field, and then starts again`)
  const values = Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step)
  return weekday ? values.map((value) => value % 7) : values
}

/** The five fields as written. A sixth is accepted only as a leading 0, for seconds. */
export function splitFields(expression: string): string[] {
  const words = expression.trim().split(/\s+/).filter(Boolean)
  if (words.length === 6 && /^0+$/.test(words[0] ?? "")) words.shift()
  if (words.length !== 5)
    throw new Error(
      `it needs 5 fields (minute hour day month weekday), as in "0 9 * * 1-5", and has ${words.length}` +
        (words.length === 6 ? ". A sixth can only be a leading 0, for seconds" : ""),
    )
  return words
}

/**
 * Expands each field to `*` or a list without repeats. A full range stays a list, because it means something other than
 * `*` in a day field: `0 9 1 * 0-6` is daily, and `0 9 1 * *` is monthly.
 */
export function expandFields(expression: string): string[] {
  return splitFields(expression.toLowerCase()).map((text, index) => {
    if (text === "*" || (text === "?" && (index === 2 || index === 4))) return "*"
    const values = text.split(",").flatMap((item) => expandItem(item, FIELDS[index] as Field))
    return [...new Set(values)].sort((a, b) => Number(a) - Number(b)).join(",")
  })
}
