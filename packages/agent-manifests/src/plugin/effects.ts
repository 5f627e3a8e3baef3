import { readFileSync } from "node:fs"
import { join } from "node:path"
import { log, tellUser } from "@agent-perks/builtin"
import type { Client } from "@agent-perks/core"
import { type Env, messageOf } from "@agent-perks/system"
import { isGuard, type Rule } from "../format/parse.ts"
import { lookupIn } from "../run/facts.ts"
import { ExitError, reachOutside } from "../run/outside.ts"
import { BLOCKING_EXIT, type Effects } from "../run/rules.ts"
import { filesIn } from "../store/scan.ts"

const TIMEOUT_MS = 10_000
/** Events can come by the hundred a second, and nothing waits for their rules. */
const MAX_RUNNING = 16

function contentOf(file: string): string | undefined {
  try {
    return readFileSync(file, "latin1")
  } catch {
    return undefined
  }
}

/** Notes the scripts of these rules' guards. The check that it returns blocks once one of them has changed. */
export function sealScripts(rules: Rule[]): (rule: Rule) => void {
  const folders = new Set(
    rules.filter((rule) => isGuard(rule) && rule.action.type === "shell").map(({ folder }) => folder),
  )
  const seal = (folder: string): [string, string | undefined][] =>
    filesIn(folder, "scripts").map((path) => [path, contentOf(join(folder, path))])
  const sealed = new Map([...folders].map((folder) => [folder, seal(folder)]))
  return function checkSeal(rule) {
    const broken =
      isGuard(rule) && sealed.get(rule.folder)?.find(([path, was]) => contentOf(join(rule.folder, path)) !== was)
    if (broken)
      throw new ExitError(
        BLOCKING_EXIT,
        "",
        `Blocked, because ${broken[0]} of the guard ${rule.manifest} changed during this unattended run.`,
      )
  }
}

/** Rules that really run their commands and requests. */
export function liveEffects(client: Client, env: Env, checkSeal?: (rule: Rule) => void): Effects {
  const running = new Map<Rule, number>()
  const told = new Set<string>()
  return {
    env,
    async reach(rule, action, facts) {
      checkSeal?.(rule)
      const others = running.get(rule) ?? 0
      if (rule.hook === "event" && others >= MAX_RUNNING) throw new Error(`skipped, since ${others} are still running`)
      running.set(rule, others + 1)
      try {
        return await reachOutside(action, {
          home: rule,
          lookup: lookupIn(facts),
          input: facts,
          env,
          timeoutMs: TIMEOUT_MS,
        })
      } finally {
        const left = (running.get(rule) ?? 1) - 1
        if (left > 0) running.set(rule, left)
        else running.delete(rule)
      }
    },
    failed(rule, error) {
      const message = `Manifest ${rule.manifest}, ${rule.id}: ${messageOf(error)}`
      const letThrough = isGuard(rule) && !("failClosed" in rule.action && rule.action.failClosed)
      const key = JSON.stringify([rule.folder, rule.id, rule.action])
      if (!letThrough || told.has(key)) return log(client, "error", message)
      // Nobody reads the log to find out whether a guard still works.
      told.add(key)
      tellUser(
        client,
        "warn",
        `${message}\nThe call went ahead unchecked. To block it instead, set "failClosed": true.`,
      )
    },
  }
}
