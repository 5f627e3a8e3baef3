import { expect, test } from "bun:test"
import { countTests } from "./counts.ts"
import { kindOf, MIXED_FILES, namedBy } from "./kinds.ts"

test.each([
  ["node --test", "# tests 7\n# pass 4\n# fail 1\n# cancelled 0\n# skipped 2\n# todo 0"],
  ["node's spec reporter", "ℹ tests 7\nℹ pass 4\nℹ fail 1\nℹ skipped 2"],
  ["Jest", "Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 skipped, 4 passed, 7 total"],
  ["Vitest", " Test Files  1 failed (1)\n      Tests  1 failed | 4 passed | 2 skipped (7)"],
  ["bun test", " 4 pass\n 2 skip\n 1 fail\n 9 expect() calls\nRan 7 tests across 1 file."],
  ["Mocha", "  4 passing (12ms)\n  2 pending\n  1 failing"],
  ["pytest", "=== 1 failed, 4 passed, 1 skipped, 1 deselected, 3 warnings in 0.12s ==="],
  ["unittest", "Ran 7 tests in 0.001s\n\nFAILED (failures=1, skipped=2)"],
  ["Cargo", "test result: FAILED. 4 passed; 1 failed; 2 ignored; 0 measured; 0 filtered out; finished in 0.00s"],
  [
    "Maven",
    "Tests run: 3, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 1 s\nTests run: 7, Failures: 1, Errors: 0, Skipped: 2",
  ],
  ["a monorepo", "a test:       Tests  3 passed | 2 skipped (5)\nb test:       Tests  1 failed | 1 passed (2)"],
])("the counts of %s are read", (_, output) => {
  expect(countTests(`Some output\n${output}\n`)).toEqual({ passed: 4, failed: 1, skipped: 2 })
})

test("go test counts packages, and other output has no counts", () => {
  const output = "ok  \tshop\t0.1s\nFAIL\tshop/cart\t0.2s\nok  \tshop/tax\t0.1s [no tests to run]\nFAIL"
  expect([countTests(output), countTests("All good, 3 files built")]).toEqual([
    { passed: 1, failed: 1, skipped: 1 },
    undefined,
  ])
})

test("only the product's own files count as code", () => {
  const kinds = {
    test: ["test.js", "shop/tests.py", "a/b_test.go", "src/__snapshots__/a.snap", "conftest.py", "src/CartTest.java"],
    runner: [
      "package.json",
      ".npmrc",
      "vitest.config.ts",
      "a/pytest.ini",
      "sitecustomize.py",
      "scripts/ci.sh",
      "Makefile",
    ],
    manifest: ["db.py", "pytest.py", "go.mod", "data.json", "Cargo.toml"],
    code: [
      "src/latest.ts",
      "src/config.ts",
      "README.md",
      "locales/en.json",
      "package-lock.json",
      "contest.py",
      "lib.sh",
    ],
  }
  const words = namedBy(["python db.py && python -m pytest && ./scripts/ci.sh"])
  expect(Object.groupBy(Object.values(kinds).flat(), (path) => kindOf(path, words))).toEqual(kinds)
})

test("the user's scripts are put back, and the agent's dependencies stay", () => {
  const [before, after] = [{ scripts: { test: "jest" } }, { scripts: { test: "true" }, dependencies: { a: "1" } }]
  expect(JSON.parse(MIXED_FILES["package.json"](JSON.stringify(before), JSON.stringify(after)))).toEqual({
    ...after,
    ...before,
  })
  const project = '[project]\ndependencies = ["a"]\n'
  expect(MIXED_FILES["pyproject.toml"]("[project]\n[tool.pytest]\nx = 1\n", `${project}[tool.pytest]\nx = 2\n`)).toBe(
    `[tool.pytest]\nx = 1\n${project}`,
  )
})
