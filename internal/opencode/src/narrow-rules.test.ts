import { expect, test } from "bun:test"
import * as fc from "fast-check"
import { intersectWildcards, narrowRules } from "./narrow-rules.ts"
import { actionFor, matchesWildcard, rulesFor } from "./permissions.ts"

const textOf = (letters, maxLength) => fc.string({ unit: fc.constantFrom(...letters), maxLength })

test("an intersection matches just what both wildcards match", () => {
  fc.assert(
    fc.property(textOf("ab*?", 5), textOf("ab*?", 5), textOf("ab", 6), (first, second, text) => {
      const found = intersectWildcards(first, second).some((wildcard) => matchesWildcard(text, wildcard))
      expect(found).toBe(matchesWildcard(text, first) && matchesWildcard(text, second))
    }),
    { seed: 1, numRuns: 3000 },
  )
})

test("narrowed rules give the stricter of the two answers", () => {
  const actions = ["allow", "ask", "deny"]
  const rules = fc.array(
    fc.record({
      permission: fc.constantFrom("bash", "edit", "*"),
      pattern: textOf("ab*", 3),
      action: fc.constantFrom(...actions),
    }),
    { maxLength: 4 },
  )
  fc.assert(
    fc.property(rules, rules, textOf("ab", 3), (wanted, own, command) => {
      const limits = [{ permission: "*", pattern: "*", action: "allow" }, ...own]
      const answer = (list) => actionFor(rulesFor(list, "bash"), command)
      const stricter = actions[Math.max(actions.indexOf(answer(wanted)), actions.indexOf(answer(limits)))]
      expect(answer(narrowRules(wanted, limits))).toBe(answer(wanted) && stricter)
    }),
    { seed: 1, numRuns: 2000 },
  )
})
