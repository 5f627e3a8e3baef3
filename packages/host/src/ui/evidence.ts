// Why a change can be trusted, or cannot: its verdict, and the checks and the review behind that.

import {
  CHECK_PLACES,
  type CheckRun,
  describeCheckRun,
  describeCounts,
  failureOf,
  type OutcomeRecord,
  type Verification,
} from "@agent-perks/ledger"
import { plain } from "@agent-perks/system"
import { html } from "hono/html"
import { withoutMarkers } from "../runs/render.ts"
import { markdown } from "./markdown.ts"
import { section, type View, withCode } from "./parts.ts"

const LABELS: Partial<Record<CheckRun["on"], string>> = {
  base: "Before the change",
  branch: "After it, in a fresh workspace",
  "own-tests": "After it, with your own tests",
}

/** A failure is good news where the check had to fail. */
const SHOULD_FAIL: CheckRun["on"][] = ["base", "old-code", "broken-tests"]

const output = (text?: string): View | "" | undefined => text && html`<pre tabindex="0">${plain(text)}</pre>`

function checkRow(run: CheckRun): View {
  const { on, passed, flaky } = run
  const label = LABELS[on] ?? CHECK_PLACES[on].replace(/^./, (first) => first.toUpperCase())
  const tone = SHOULD_FAIL.includes(on) ? "calm" : passed ? "good" : "bad"
  return html`<tr><th scope="row">${label}</th><td><span class="badge ${tone}">${passed ? "passes" : "fails"}</span></td><td class="quiet">${describeCounts(run)}${flaky && " at the second try"}</td></tr>`
}

export function evidenceView(verification: Verification | undefined): View | undefined {
  if (!verification?.checks.length) return undefined
  const { command, findings, checks, summary } = verification
  const found = findings.map(({ text, lines }) => text !== summary && html`<p>${plain(text)}</p>${output(lines)}`)
  const failure = failureOf(verification)
  const printed =
    failure?.output && html`<p>${withCode(plain(describeCheckRun(failure)))}:</p>${output(failure.output)}`
  return section(
    "Evidence",
    html`<div class="box evidence"><table><caption><code>${plain(command ?? "")}</code></caption>${checks.map(checkRow)}</table>${found}${printed}</div>`,
  )
}

/** A loop's steps and its reviewer's last words, and the check of a goal or loop whose change has no verdict. */
export function taskView({ kind, check, path, reason }: OutcomeRecord, hasVerdict: boolean): View {
  const steps = html`<ol class="path">${path?.map((step) => html`<li>${step}</li>`)}</ol>`
  const review = kind === "loop" && html`<div class="box">${markdown(plain(withoutMarkers(reason)))}</div>`
  const result =
    check &&
    html`<div class="box marked ${check.passed ? "good" : "bad"}"><p>${withCode(check.summary)}</p>${output(check.output)}</div>`
  return html`${Boolean(path?.length) && section("The loop and its review", html`${steps}${review}`)}${!hasVerdict && result && section("Last check", result)}`
}
