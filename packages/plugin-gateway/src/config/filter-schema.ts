import { hasRoundedNumber, messageOf, ROUNDED_NUMBER } from "@agent-perks/system"
import { z } from "zod"
import { toRegex } from "../regex.ts"

export interface Filter {
  field?: string
  equals?: unknown
  not_equals?: unknown
  contains?: unknown
  in?: unknown[]
  in_file?: string
  regex?: string
  exists?: boolean
  missing?: boolean
  all?: Filter[]
  any?: Filter[]
  not?: Filter
}

const OPERATORS = ["equals", "not_equals", "contains", "in", "in_file", "regex", "exists", "missing"]

export const filterSchema: z.ZodType<Filter> = z
  .strictObject({
    field: z.string().min(1).optional().describe("A path in the payload, event, or headers.<name>"),
    equals: z.unknown().optional().describe("The field has this value"),
    not_equals: z.unknown().optional().describe("The field has any other value, or none"),
    contains: z.unknown().optional().describe("The field's text, list or keys hold this"),
    in: z.array(z.unknown()).optional().describe("The field is one of these"),
    in_file: z.string().optional().describe("The field is a line, item or key of this file"),
    regex: z.string().optional().describe("The field matches this"),
    exists: z.boolean().optional().describe("Whether the field is there"),
    missing: z.boolean().optional().describe("Whether the field is absent"),
    get all() {
      return z.array(filterSchema).optional().describe("Each of these holds")
    },
    get any() {
      return z.array(filterSchema).optional().describe("One of these holds")
    },
    get not() {
      return filterSchema.optional().describe("This does not hold")
    },
  })
  .superRefine((filter: Filter, context) => {
    const tests = OPERATORS.some((operator) => operator in filter)
    if (filter.field ? !tests : tests || !(filter.all || filter.any || filter.not))
      context.addIssue(`expected "field" with one of ${OPERATORS.join(", ")}; or all, any or not`)
    for (const key of ["equals", "not_equals", "contains", "in"] as const)
      if (hasRoundedNumber(filter[key])) context.addIssue({ code: "custom", path: [key], message: ROUNDED_NUMBER })
    try {
      if (filter.regex !== undefined) toRegex(filter.regex)
    } catch (error) {
      context.addIssue({ code: "custom", path: ["regex"], message: messageOf(error) })
    }
  })
