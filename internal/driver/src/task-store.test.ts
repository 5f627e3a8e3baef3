import { expect, test } from "bun:test"
import { createSandbox } from "@agent-perks/testkit"
import { z } from "zod"
import { systemClock } from "./clock.ts"
import { nothingSpent } from "./limits.ts"
import { openTaskStore } from "./task-store.ts"

test("an entry that today's schema refuses is set aside alone, kept, and reported once", async () => {
  await using sandbox = await createSandbox()
  const reports = []
  const open = (stateSchema) =>
    openTaskStore(
      { kind: "goal", file: sandbox.path("state.json"), stateSchema },
      { env: sandbox.env, clock: systemClock, report: (message) => reports.push(message) },
    )
  const task = (sessionID, state) => ({
    sessionID,
    state,
    directory: "/",
    name: "Work",
    status: "paused",
    selection: { agent: "build", model: { providerID: "a", modelID: "b" } },
    limits: { maxMinutes: 10, cooldownMs: 0, quotaMinutes: 0 },
    spent: nothingSpent(),
    logged: nothingSpent(),
    handoff: "",
    history: [],
  })
  await open(z.unknown()).save(task("old", "refused"))
  await open(z.unknown()).save(task("good", 1))
  const store = open(z.number())
  await store.save(task("new", 2))
  expect(["old", "good", "new"].map((id) => store.find(id)?.state)).toEqual([undefined, 1, 2])
  expect(JSON.parse(sandbox.read("state.json")).unreadable).toMatchObject([{ state: "refused" }])
  expect(reports).toHaveLength(1)
})
