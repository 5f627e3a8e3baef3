import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import type { PerksConfig } from "@agent-perks/config"

/** The command that runs a project's tests, as far as its files tell. */
export function suggestCheck(directory: string): string | undefined {
  const has = (...names: string[]): boolean => names.some((name) => existsSync(join(directory, name)))
  const holds = (name: string, pattern: RegExp): boolean =>
    has(name) && pattern.test(readFileSync(join(directory, name), "utf8"))
  const usesBun = has("bun.lock", "bun.lockb")
  if (holds("package.json", /"test"\s*:\s*"(?!echo \\"Error: no test)/))
    return (
      (has("pnpm-lock.yaml") && "pnpm test") ||
      (has("yarn.lock") && "yarn test") ||
      (usesBun ? "bun run test" : "npm test")
    )
  if (usesBun) return "bun test"
  if (
    has("pytest.ini", "conftest.py", "tests/conftest.py") ||
    ["pyproject.toml", "setup.cfg", "tox.ini"].some((name) => holds(name, /pytest/))
  )
    return (has("uv.lock") && "uv run pytest") || (has("poetry.lock") ? "poetry run pytest" : "python3 -m pytest")
  if (has("go.mod")) return "go test ./..."
  if (has("Cargo.toml")) return "cargo test"
  if (has("pom.xml")) return has("mvnw") ? "./mvnw test" : "mvn test"
  if (has("gradlew")) return "./gradlew test"
  return holds("Makefile", /^test\s*:/m) ? "make test" : undefined
}

/** How to give a project its check, unless it has one or none can be found. */
export function checkAdvice(config: PerksConfig): string | undefined {
  const check = !config.origin(["workspace", "check"]) && suggestCheck(config.directory)
  return check
    ? `To have each run's change verified, add this to tfcode.json: "workspace": { "check": "${check}" }`
    : undefined
}
