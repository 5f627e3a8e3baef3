import { expect, setDefaultTimeout, test } from "bun:test"
import { BUILTINS } from "@agent-perks/config"
import { measureTokens, total } from "./tokens.fixture.ts"

setDefaultTimeout(180_000)

const SPECIFIED = {
  schedule_job: "cron prompt timeout once kind",
  create_routine: "cron checklist gate",
  update_job: "id cron prompt timeout enabled policy checklist gate",
  test_routine: "id",
  get_job: "id",
  delete_job: "id",
  run_job: "id",
  loop_next: "step",
  loop_done: "summary",
  job_logs: "id lines",
  send_email: "to subject body firstname cta_url cta_label alias sender file_s3_keys s3_bucket",
  plugin_manage: "action name manifest hook facts",
  plugin_recommend: "action names",
}

test("all perks add at most 1,500 tokens to a request, and 600 in a run, as their declarations say", async () => {
  const measured = await measureTokens()
  expect(total(measured.attended)).toBeLessThanOrEqual(1500)
  expect(total(measured.unattended)).toBeLessThanOrEqual(600)

  for (const mode of ["attended", "unattended"]) {
    const toolless = BUILTINS.filter(({ tools }) => !tools)
    const declared = {
      ...Object.fromEntries(BUILTINS.filter(({ tools }) => tools).map(({ perk, tokens }) => [perk, tokens[mode]])),
      system: toolless.reduce((sum, { tokens }) => sum + (tokens?.[mode] ?? 0), 0),
    }
    const wrong = Object.entries(declared)
      .filter(([name, tokens]) => Math.abs((measured[mode][name] ?? 0) - tokens) > 10 + tokens / 10)
      .map(([name, tokens]) => `${name}, ${mode}: ${tokens} tokens are declared, ${measured[mode][name]} were sent`)
    expect(wrong).toEqual([])
  }

  const { attended, unattended } = measured.requests
  for (const [name, args] of Object.entries(SPECIFIED))
    expect(Object.keys(attended.tools[name].parameters.properties)).toEqual(expect.arrayContaining(args.split(" ")))
  expect(attended.tools).toHaveProperty("list_jobs")
  const actionsOf = (name) => attended.tools[name].parameters.properties.action.enum.toSorted().join(" ")
  expect(actionsOf("plugin_manage")).toBe(
    "create delete disable enable help invalidate list read search test update validate",
  )
  expect(actionsOf("plugin_recommend")).toBe("disable enable list recommend")
  expect(attended.body.messages.filter(({ role }) => role === "system")).toHaveLength(1)
  // The two requests come from different processes, and the text must not differ between any two.
  for (const name of ["send_email", "loop_start", "get_job"])
    expect(JSON.stringify(unattended.tools[name])).toBe(JSON.stringify(attended.tools[name]))
  const ours = Object.keys(unattended.tools).filter((name) => name.includes("_"))
  expect(ours.sort().join(" ")).toBe("get_job job_logs list_jobs loop_done loop_next loop_start send_email")
})
