import type { HookName } from "./types/hooks.ts"

export type Policy = "block" | "report"

/**
 * What a throw in each hook does. `block`: the error reaches the caller and the operation stops. `report`: the error is
 * reported with its plugin's name, and the next plugin runs.
 *
 * Gates block by throwing, and so does everything bound for the model, because skipping a failed redactor would leak.
 */
export const HOOK_POLICY: Readonly<Record<HookName, Policy>> = {
  event: "report",
  config: "report",
  dispose: "report",
  "chat.message": "block",
  "chat.params": "block",
  "chat.headers": "block",
  "command.execute.before": "block",
  "permission.ask": "block",
  "shell.env": "block",
  "tool.definition": "block",
  "tool.execute.before": "block",
  "tool.execute.after": "block",
  "experimental.chat.messages.transform": "block",
  "experimental.chat.system.transform": "block",
  "experimental.compaction.autocontinue": "block",
  "experimental.provider.small_model": "block",
  "experimental.session.compacting": "block",
  "experimental.text.complete": "block",
}

export const HOOK_NAMES = Object.keys(HOOK_POLICY) as HookName[]
