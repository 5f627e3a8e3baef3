import { readFileSync } from "node:fs"
import { join } from "node:path"
import type { Place } from "@agent-perks/config"
import type { OpenCode } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { isGuard, type Rule } from "../format/parse.ts"
import { ExitError, runAction } from "../run/external.ts"
import { lookupIn } from "../run/facts.ts"
import { BLOCKING_EXIT, type Effects } from "../run/rules.ts"
import { filesIn } from "../store/scan.ts"

const TIMEOUT_MS = 10_000
/** Caps an event rule's concurrent actions, because hundreds of events can arrive in a second and nothing awaits them. */
const MAX_RUNNING = 16

function contentOf(file: string): string | undefined {
  try {
    return readFileSync(file, "latin1")
  } catch {
    return undefined
  }
}

/** Saves the content of the guards' scripts, and returns a check that blocks a call once one of them has changed. */
export function watchGuardScripts(rules: Rule[]): (rule: Rule) => void {
  const folders = new Set(
    rules.filter((rule) => isGuard(rule) && rule.action.type === "shell").map(({ folder }) => folder),
  )
  const readScripts = (folder: string): [string, string | undefined][] =>
    filesIn(folder, "scripts").map((path) => [path, contentOf(join(folder, path))])
  const originals = new Map([...folders].map((folder) => [folder, readScripts(folder)]))
  return function checkScripts(rule) {
    const broken =
      isGuard(rule) && originals.get(rule.folder)?.find(([path, was]) => contentOf(join(rule.folder, path)) !== was)
    if (broken)
      throw new ExitError(
        BLOCKING_EXIT,
        "",
        `Blocked, because ${broken[0]} of the guard ${rule.manifest} changed during this unattended run.`,
      )
  }
}

/** The effects that really run commands and send requests, unlike those of a dry run. */
export function liveEffects(
  opencode: OpenCode,
  { directory, env }: Place,
  checkScripts?: (rule: Rule) => void,
): Effects {
  const running = new WeakMap<Rule, number>()
  const warned = new Set<string>()
  return {
    env,
    async runAction(rule, action, facts) {
      checkScripts?.(rule)
      const others = running.get(rule) ?? 0
      if (rule.hook === "event" && others >= MAX_RUNNING) throw new Error(`skipped, since ${others} are still running`)
      running.set(rule, others + 1)
      try {
        return await runAction(action, {
          owner: rule,
          lookup: lookupIn(facts),
          input: facts,
          directory,
          env,
          timeoutMs: TIMEOUT_MS,
        })
      } finally {
        running.set(rule, (running.get(rule) ?? 1) - 1)
      }
    },
    failed(rule, error) {
      const message = `Manifest ${rule.manifest}, ${rule.id}: ${messageOf(error)}`
      const letThrough = isGuard(rule) && !("failClosed" in rule.action && rule.action.failClosed)
      const key = JSON.stringify([rule.folder, rule.id, rule.action])
      if (!letThrough || warned.has(key)) return opencode.log("error", message)
      // A broken guard is shown to the user once, because nobody would notice it in the log.
      warned.add(key)
      opencode.notifyUser(
        "warn",
        `${message}\nThe call went ahead unchecked. To block it instead, set "failClosed": true.`,
      )
    },
  }
}
