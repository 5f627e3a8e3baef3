import { afterAll, describe, expect, setDefaultTimeout, test } from "bun:test"
import { existsSync, rmSync } from "node:fs"
import { waitFor } from "@agent-perks/testkit"
import { bash, DONE, fresh, startGoals } from "./goal.fixture.ts"

setDefaultTimeout(120_000)

/** Holds up each continuation for as long as the file `hold` exists, as a slow plugin or machine would. */
const HOLD = `import { existsSync, writeFileSync } from "node:fs"
export default async ({ directory }) => ({
  async "chat.message"(_, { parts }) {
    if (!parts[0].metadata?.perksStatus || !existsSync(directory + "/hold")) return
    writeFileSync(directory + "/held", "")
    while (existsSync(directory + "/hold")) await Bun.sleep(10)
  },
})`

const opencode = await startGoals("hub", { files: { ".tfcode/plugins/hold.js": HOLD } })
afterAll(() => opencode.dispose())
const { pursue, calls, stopped } = opencode
const ask = (sessionID, args) => opencode.ask(sessionID, "goal", args)
const appears = (file) => waitFor(() => existsSync(opencode.path(file)), file)

describe("no turn runs outside the limits", () => {
  test("when a goal is resumed that was blocked on the turn that used up its money", async () => {
    const { sessionID } = await pursue("Work --max-cost 0.0003", ["Which one?\n[goal:blocked]"])
    await opencode.command("goal", "resume", [bash("echo 1"), bash("echo 2"), bash("echo 3")], { sessionID })
    expect(await stopped(sessionID, 2)).toMatchObject({ outcome: "budget", cost: 0.0003 })
    expect(calls(sessionID)).toHaveLength(2)
  })

  test("when it is paused while a prompt is on its way", async () => {
    opencode.write({ hold: "" })
    const { sessionID } = await opencode.command("goal", "Work", [])
    await appears("held")
    await ask(sessionID, "pause")
    rmSync(opencode.path("hold"))
    const idles = () =>
      opencode.events.filter(({ type, properties }) => type === "session.idle" && properties.sessionID === sessionID)
    await waitFor(() => idles().length > 1)
    expect(await opencode.alertsOf(sessionID)).toEqual([])
    expect(calls(sessionID)).toHaveLength(1)
    expect((await opencode.prompt("Hello", ["Hi"], { sessionID })).text).toBe("Hi")
  })

  test("when the time is up before the first turn begins", async () => {
    const { sessionID } = await opencode.command("goal", "Work --max-minutes 0.00001", [bash("echo 1"), bash("echo 2")])
    expect((await opencode.alertsOf(sessionID)).map(({ outcome }) => outcome)).toEqual(["budget"])
    expect(calls(sessionID).length).toBe(0)
  })
})

describe("a turn that goes round in circles is stopped", () => {
  const round = [bash("echo ping"), { tool: "read", args: { filePath: "absent" } }]

  test("when it has more than one tool call", async () => {
    const { outcome, requests } = await pursue("Work", [...Array(15).fill(round).flat(), DONE])
    expect([outcome, requests.length]).toEqual(["stalled", 14])
  })

  test("when it is a subagent's", async () => {
    const task = { tool: "task", args: { description: "Look", prompt: "Look", subagent_type: "general" } }
    const goal = await pursue("Work", [task, ...Array(15).fill(round[1]), "Nothing", DONE])
    const [child] = await opencode.children(goal.sessionID)
    expect([goal.outcome, goal.requests.length, calls(child.id).length]).toEqual(["stalled", 1, 10])
  })
})

describe("an edit", () => {
  test("that raises a limit calls off the wrap-up", async () => {
    const raise = ({ sessionID }) => ask(sessionID, "edit --max-tokens 9000").then(() => fresh())
    const goal = await pursue("Work --max-tokens 1000", [fresh({ usage: { input: 750 } }), raise, DONE])
    expect(goal.outcome).toBe("done")
  })

  test("that lowers the turns holds back a prompt that was due", async () => {
    const { sessionID } = await opencode.command("goal", "Work --cooldown-ms 600000", [])
    await ask(sessionID, "edit --max-turns 0 --cooldown-ms 0")
    expect((await stopped(sessionID)).outcome).toBe("budget")
    expect(calls(sessionID)).toHaveLength(1)
  })

  test("during a check is not proved by that check", async () => {
    const check = "touch checking; until test -e edited; do sleep 0.05; done"
    const { sessionID } = await opencode.command("goal", `Work --check "${check}" --max-turns 1`, [DONE, DONE])
    await appears("checking")
    await ask(sessionID, "edit Do more --check false")
    opencode.write({ edited: "" })
    expect((await stopped(sessionID)).outcome).toBe("budget")
  })
})

test("a person's turn that begins and ends during a check is judged after it", async () => {
  const check = "touch begun; until test -e typed; do sleep 0.05; done; test -e tried || { touch tried; false; }"
  const { sessionID } = await opencode.command("goal", `Work --check "${check}"`, [DONE, DONE])
  await appears("begun")
  await opencode.prompt("Look again", undefined, { sessionID })
  opencode.write({ typed: "" })
  expect((await stopped(sessionID)).reason).toEndWith("passed.")
  expect(calls(sessionID).length).toBe(2)
})

test("a verb with more words does not replace a paused goal", async () => {
  const { sessionID } = await pursue("Work --max-turns 0")
  expect(await ask(sessionID, "pause please")).toContain("/goal pause takes no text")
  expect(await ask(sessionID, "status")).toContain(": Work")
})

test("the words after /goal resume are the user's answer, and the goal stays as it was", async () => {
  const { sessionID } = await pursue("Migrate", ["Which database?\n[goal:blocked]"])
  const { requests } = await opencode.command("goal", "resume Use Postgres", [DONE], { sessionID })
  expect(requests[0].last).toContain("Use Postgres")
  expect(requests[0].system).toContain("Migrate")
})
