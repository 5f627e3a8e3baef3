import * as fc from "fast-check"

function field(min: number, max: number, names: string[] = []): fc.Arbitrary<string> {
  const value = fc.integer({ min, max })
  const range = fc.tuple(value, value).map(([a, b]) => `${Math.min(a, b)}-${Math.max(a, b)}`)
  const step = fc.integer({ min: 2, max: Math.min(max, 20) })
  const item = fc.oneof(
    value.map((number) => names[number - min] ?? String(number)),
    value.map(String),
    range,
    fc.tuple(range, step).map((parts) => parts.join("/")),
  )
  const list = fc.array(item, { minLength: 1, maxLength: 3 }).map(String)
  return fc.oneof(
    fc.constant("*"),
    step.map((every) => `*/${every}`),
    list,
    list,
  )
}

export const expressions: fc.Arbitrary<string> = fc
  .tuple(
    field(0, 59),
    field(0, 23),
    fc.oneof(fc.constant("*"), field(1, 31)),
    fc.oneof(fc.constant("*"), field(1, 12, ["JAN", "feb", "MAR"])),
    fc.oneof(fc.constant("*"), field(0, 7, ["SUN", "mon", "TUE"])),
  )
  .map((fields) => fields.join(" "))

export const zones: fc.Arbitrary<string> = fc.constantFrom(
  ...["UTC", "America/New_York", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Santiago"],
)

const CHANGES = [
  "2027-03-14T07:00Z",
  "2027-11-07T06:00Z",
  "2027-03-28T01:00Z",
  "2027-10-31T01:00Z",
  "2027-04-03T15:00Z",
]

/** Whole seconds in two years, half of them within hours of a change of clocks. */
export const instants: fc.Arbitrary<number> = fc.oneof(
  fc.integer({ min: 0, max: 2 * 365 * 86_400 }).map((second) => Date.UTC(2027, 0) + second * 1000),
  fc
    .tuple(fc.constantFrom(...CHANGES), fc.integer({ min: -20_000, max: 5000 }))
    .map(([at, second]) => Date.parse(at) + second * 1000),
)
