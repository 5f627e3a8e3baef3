// Raising the day's limit of spending, which is otherwise a line in the user's own settings.

import { editDocument } from "@agent-perks/config"
import type { Env } from "@agent-perks/system"
import { dollarsFlag } from "@agent-perks/system/flags"
import { html } from "hono/html"
import { settingsFile } from "../perks/switch.ts"
import type { Result } from "./notices.ts"
import { money, type View } from "./parts.ts"

export const dailyLimitForm = (limit: number): View =>
  html`<details id="limit"><summary>Change the limit</summary><form class="inline" method="post" action="act">
    <label>Dollars a day <input name="limit" type="number" min="0.01" step="any" value="${limit}" required></label>
    <button name="action" value="limit">Save</button>
  </form></details>`

export async function setDailyLimit(env: Env, form: URLSearchParams): Promise<Result> {
  const [limit, file] = [dollarsFlag(form.get("limit") ?? ""), settingsFile(env)]
  editDocument(file, ["runs", "max_daily_cost"], limit)
  return { text: `Set runs.max_daily_cost to ${money(limit)}, in ${file}. It holds for every day from now on.` }
}
