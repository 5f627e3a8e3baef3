// Parsers for the values of command-line flags, in the form that commander's `option()` takes.

import { InvalidArgumentError } from "commander"
import { parseDuration } from "./duration.ts"

export function secondsFlag(text: string): number {
  const ms = parseDuration(text, "s")
  if (!ms) throw new InvalidArgumentError("Give seconds, or a time such as 90s, 30m or 8h.")
  return ms / 1000
}

export function dollarsFlag(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0) throw new InvalidArgumentError("Give dollars, such as 2.50.")
  return Number(text)
}

export function integerFlag(min: number, max = 999_999_999): (text: string) => number {
  return function parseInteger(text) {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`)
  }
}
