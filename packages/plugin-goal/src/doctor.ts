import { join } from "node:path"
import type { Checks } from "@agent-perks/config"
import { projectRoot, type Recommend, readText } from "@agent-perks/config"
import { listFolder } from "@agent-perks/system"
import { settingsSchema } from "./settings.ts"

export const checks: Checks = async (config, options) => {
  const { max_turns, max_minutes, max_cost } = config.section("goal", settingsSchema, options)
  const cost = max_cost ? ` or $${max_cost}` : ""
  return [
    { level: "ok", message: `Goal is on. A goal stops after ${max_turns} continuations or ${max_minutes} min${cost}` },
  ]
}

const TEST_FILE = /^(?:tests?|spec|pytest\.ini|Cargo\.toml|go\.mod)$/

export const recommend: Recommend = async (config) => {
  const root = projectRoot(config)
  const tests = /"test"\s*:/.test(readText(join(root, "package.json"), true) ?? "")
    ? "a test script in package.json"
    : [root, config.directory].flatMap(listFolder).find((name) => TEST_FILE.test(name))
  return tests && `the project has tests (${tests}), which can prove that a goal is reached`
}
