export type KeyPath = readonly (string | number)[]
export type JsonObject = Record<string, unknown>

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value)
}

/** The value at `path`, or `undefined`. Inherited properties such as `constructor` are never returned. */
export function dig(data: unknown, path: KeyPath): unknown {
  let value = data
  for (const key of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined
    value = (value as Record<string | number, unknown>)[key]
  }
  return value
}

export const ROUNDED_NUMBER = "a number this long is rounded; put it in quotes"

/** Whether parsed JSON holds an integer, such as a 64-bit id, whose last digits may have been lost. */
export function hasRoundedNumber(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).some(hasRoundedNumber)
  return Number.isInteger(value) && !Number.isSafeInteger(value)
}
