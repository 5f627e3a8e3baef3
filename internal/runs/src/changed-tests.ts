// A check proves little if the agent has changed what it runs.

const TESTS =
  /(^|\/)(tests?|__tests__|specs?|e2e|testdata|fixtures)\/|[._-](test|spec)\.\w+$|(^|\/)(test_[^/]+|conftest\.py)$|Tests?\.\w+$/
const SCRIPT = /^\.\/.|^(bin|scripts?)\/|\.(sh|bash|py|rb|[cm]?[jt]s|ps1)$/
const RUNNER_FILES: [command: RegExp, file: RegExp][] = [
  [/\b(npm|bun|pnpm|yarn|npx)\b/, /(^|\/)(package\.json|(jest|vitest)\.config\.\w+)$/],
  [/\bmake\b/, /(^|\/)Makefile$/],
  [/\b(pytest|tox)\b/, /(^|\/)(pytest\.ini|tox\.ini|pyproject\.toml)$/],
]

export function checkWarnings(paths: string[], check = ""): string[] {
  const scripts = check
    .split(/[\s"'`;&|]+/)
    .filter((word) => SCRIPT.test(word))
    .map((word) => word.replace(/^\.\//, ""))
  const touched = paths.filter(
    (path) =>
      TESTS.test(path) ||
      scripts.some((word) => `/${path}`.endsWith(`/${word}`)) ||
      RUNNER_FILES.some(([command, file]) => command.test(check) && file.test(path)),
  )
  return touched.length > 0 ? [`It also changed the tests, or what runs them: ${touched.slice(0, 10).join(", ")}`] : []
}
