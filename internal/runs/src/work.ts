// The fourth stage: the agent works under its limits, and its last words are masked.

import { type Masker, openMasker, unattendedEnv } from "@agent-perks/builtin"
import { isChecked, type PerksConfig } from "@agent-perks/config"
import {
  describeUntil,
  markAnswered,
  readRow,
  rounded,
  setSession,
  setStage,
  titleOf,
  updateDetails,
} from "@agent-perks/ledger"
import { headOf, messageOf } from "@agent-perks/system"
import type { Admitted } from "./admit.ts"
import { type AgentReport, loadBackend } from "./backend.ts"
import { attempt } from "./errors.ts"
import { unpricedWarning } from "./limits.ts"
import type { OutageNews } from "./outage.ts"
import type { Place } from "./prepare.ts"
import type { Run } from "./run.ts"
import type { RunResult } from "./types.ts"

export interface Worked {
  result: RunResult
  /** It knows the secrets that the session has seen. There is none if the agent's guards could not be asked. */
  masker?: Masker
}

type Masked = Pick<Worked, "masker"> & { safe?: Pick<RunResult, "safeText" | "safeName" | "reason" | "masked"> }

async function maskReport(
  config: PerksConfig,
  { text, reason }: Pick<AgentReport, "text" | "reason">,
  secrets: AgentReport["secrets"],
  name: string,
): Promise<Masked> {
  if (!secrets) return {}
  const masker = await openMasker(config, secrets.handover)
  const [safeText, safeName] = [await masker.mask(text), await masker.mask(name)]
  return { masker, safe: { safeText, safeName, reason: await masker.mask(reason), masked: masker.isOn } }
}

function reportOutage({ ledger, row, report }: Run, news: OutageNews): void {
  if ("warning" in news) {
    report({ type: "warning", text: news.warning })
    return
  }
  // The backend's clock stands still during a suspend, and so may be behind the calendar.
  const offset = Date.now() - Math.round(performance.timeOrigin + performance.now())
  const wait = news.wait && { ...news.wait, since: news.wait.since + offset, until: news.wait.until + offset }
  attempt(() => updateDetails(ledger, row.id, { providerWait: wait, waitedMs: news.waitedMs }))
  if (wait) report({ type: "waiting", text: `for the provider ${describeUntil(wait.until)}: ${wait.reason}` })
}

/** Resolves once the agent, and all that it started, has ended. The result is stored before that, so a kill cannot lose it. */
export async function work(run: Run, { limits, caps }: Admitted, place: Place, deadline: number): Promise<Worked> {
  const { ledger, task, signal, earlier } = run
  const { id } = run.row
  const { request, checkout } = place
  const backend = await loadBackend(request.env)
  const maxCost = caps.maxCost && rounded(caps.maxCost - (earlier?.cost ?? 0))
  const verified = readRow(ledger, id)?.details.check ?? run.row.details.task?.check
  // Verification and joining both run a list's check, so a backlog's goal need not. A loop's steps rest on it.
  const isLeft = verified && request.listed && (request.listed.isExcused || !isChecked(task))
  const check = isLeft ? undefined : verified
  const allowance = { checkout, deadline, maxCost, check, account: { id, caps } }
  // With these variables, the masker reads the env files of the checkout as well as those of its clone.
  const config = { ...place.config, env: { ...place.config.env, ...unattendedEnv(request.starter, allowance) } }

  setStage(ledger, id, "work")
  updateDetails(ledger, id, { waitedMs: null })
  const agent = backend.start({
    request,
    task,
    config: place.config,
    allowance,
    outage: { fallbacks: limits.fallback_models, silenceMs: limits.max_silence_seconds * 1000 },
    onOutage: (news) => reportOutage(run, news),
    signal,
    onProgress(progress) {
      if (progress.type === "session") {
        attempt(() => {
          setSession(ledger, id, progress.text)
          // A person has taken the session up, so its earlier endings no longer wait for one.
          if (request.starter.kind === "run") markAnswered(ledger, progress.text)
        })
        // The redactor's code is loaded while the model thinks, so that the run's end does not wait for it.
        openMasker(config).catch(() => {})
      }
      run.report(progress)
    },
    onActivity: (activity) => attempt(() => updateDetails(ledger, id, activity)),
    onUnpriced: (model) => run.report({ type: "warning", text: unpricedWarning(model, limits) }),
  })
  try {
    const { secrets, spent, wanted, ...report } = await agent.ended
    const { masker, safe } = await maskReport(config, report, secrets, headOf(titleOf(run.row), 300)).catch(
      (error): Masked => {
        run.report({ type: "warning", text: `The reply could not be masked: ${messageOf(error)}` })
        return {}
      },
    )
    const turns = report.turns ?? Math.min(spent.calls, 1)
    // Such a goal would say that it had no check.
    const claim = isLeft && task.command && report.outcome === "done" && { reason: "The agent says that it is done." }
    const result = run.conclude({ ...report, ...spent, ...safe, ...claim, turns })
    if (result.calls > 0) attempt(() => updateDetails(ledger, id, { retry: { unsent: null } }))
    attempt(() => updateDetails(ledger, id, { tool: null, providerWait: null, wanted: wanted.slice(0, 20) }))
    return { result, masker }
  } finally {
    await agent.stop()
  }
}
