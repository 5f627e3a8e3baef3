export const MINUTE = 60_000
export const DAY = 86_400_000

const formats = new Map<string, Intl.DateTimeFormat>()

function formatFor(timeZone: string): Intl.DateTimeFormat {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" })
  formats.set(timeZone, format)
  return format
}

/** The IANA name of a zone, by default this machine's. */
export function zoneName(name: string = new Intl.DateTimeFormat().resolvedOptions().timeZone): string {
  try {
    // An offset or an abbreviation ignores daylight saving, so it would be an hour off for half the year.
    if (/\/|^(UTC|GMT)$/i.test(name)) return formatFor(name).resolvedOptions().timeZone
  } catch {
    // `Intl`'s error does not say what to do, so the one below replaces it.
  }
  throw new Error(`"${name}" is not an IANA time zone. Give one such as Europe/Berlin, America/New_York or UTC.`)
}

const offsetText = (zone: string, at: number): string =>
  zone === "UTC" ? "+00:00" : (/[+-]\d\d:\d\d/.exec(formatFor(zone).format(at))?.[0] ?? "+00:00")

/** How far the zone's clocks are ahead of UTC at an instant, in milliseconds. */
export function offsetAt(zone: string, at: number): number {
  const text = offsetText(zone, at)
  return (Number(text.slice(0, 3)) * 60 + Number(text[0] + text.slice(4))) * MINUTE
}

/** An instant as the zone's clocks show it: `2027-01-04T09:00:00+01:00`. */
export function localTime(zone: string, at: number): string {
  return new Date(at + offsetAt(zone, at)).toISOString().slice(0, 19) + offsetText(zone, at)
}

/** When the zone's day that contains an instant began. */
export function midnightBefore(zone: string, at: number): number {
  const wall = Date.parse(`${localTime(zone, at).slice(0, 10)}T00:00Z`)
  return wall - offsetAt(zone, wall - offsetAt(zone, at))
}
