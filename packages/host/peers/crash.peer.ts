import { afterAll, beforeAll, expect, test } from "bun:test"
import { existsSync } from "node:fs"
import { serve, waitFor } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { nightProject, PATIENCE, THROUGH_THE_HUB } from "./night.fixture.ts"

/** Another seed gives another order and other delays. */
const seed = Number(process.env.CRASH_SEED ?? 1)

const night = await nightProject(THROUGH_THE_HUB, {
  // It hangs all night, so that a goal is always in mid-check.
  files: {
    "~/marks/.keep": "",
    "check.sh": '#!/bin/sh\ntouch "$HOME/marks/checking-$1"\n[ -e "$HOME/marks/morning" ] || sleep 3000\n',
  },
  route: { prompt: '/goal Answer {issue.title} --check "sleep 0.2"' },
})
afterAll(night.dispose)
night.model.otherwise = { text: "Here it is.\n[goal:complete]", delayMs: 200 }

const callsFor = (word) => night.model.requests.filter(({ kind, raw }) => kind === "chat" && raw.includes(word))
const commentsOn = (round) => night.forge.posts.filter(({ path }) => path.includes(`/issues/${round}/`))
const deliveries = () => night.json("gateway", "deliveries")

/** Each kill comes a random time after one of these. */
const MOMENTS = {
  "the webhook is acknowledged": () => true,
  "the delivery calls the model": (round) => callsFor(`webhook-${round}`).length > 0,
  "the job calls the model": (round) => callsFor(`job-${round}`).length > 0,
  "the goal's check starts": (round) => existsSync(night.path(`~/marks/checking-${round}`)),
  "the comment is posted": (round) => commentsOn(round).length > 0,
}
const moments = Object.keys(MOMENTS)
const [order] = await fc.sample(fc.shuffledSubarray(moments, { minLength: moments.length }), { seed, numRuns: 1 })
const delays = await fc.sample(fc.noBias(fc.nat(400)), { seed, numRuns: moments.length })
const rounds = order.map((moment, index) => ({ round: index + 1, moment, delay: delays[index] }))

const [jobs, goals] = [[], []]
/** The model calls and comments that each delivery had when it was first found finished. */
const [callsWhenAnswered, commentsWhenDone] = [{}, {}]
let [morning, report] = []

async function drain() {
  let found = []
  async function isEmpty() {
    await Bun.sleep(1000)
    found = await deliveries()
    return found.every(({ state }) => state === "done" || state === "dead")
  }
  await waitFor(isEmpty, () => `the queue to empty: ${JSON.stringify(found)}`, PATIENCE)
}

async function workAndKill({ round, moment, delay }) {
  jobs.push(await night.addDueJob("--name", `job-${round}`, "--prompt", `Do job-${round}`))
  const opencode = await serve(night)
  await night.listening()
  // The gateway gives a delivery up at its fifth kill, by design.
  if (round === 5) await drain()
  const ticks = jobs.map((id) => night.start("scheduler", "tick", id))
  const goal = await opencode.command("goal", `Reach goal-${round} --check "./check.sh ${round}"`)
  expect(goal.error).toBeUndefined()
  goals.push(goal.sessionID)
  expect(await night.webhook({ number: round, title: `webhook-${round}` })).toBe(202)
  await waitFor(() => MOMENTS[moment](round), moment, PATIENCE)
  await Bun.sleep(delay)

  // The host alone, as the out-of-memory killer would: signalling its group would tidy up for it.
  process.kill(opencode.server.pid, "SIGKILL")
  await Promise.all(ticks.map((tick) => tick.kill()))
  await night.noProcessLeft()
  for (const { id, state, reply } of await deliveries()) {
    const number = id.replace("issue-", "")
    if (reply || commentsOn(number).length > 0) callsWhenAnswered[number] ??= callsFor(`webhook-${number}`).length
    if (state === "done") commentsWhenDone[number] ??= commentsOn(number).length
  }
}

beforeAll(async () => {
  for (const round of rounds)
    await workAndKill(round).catch((cause) => {
      throw new Error(`Seed ${seed}, ${JSON.stringify(round)}: ${cause.message}`, { cause })
    })
  night.write({ "~/marks/morning": "" })
  morning = await serve(night)
  await night.listening()
  await Promise.all([drain(), ...jobs.map((id) => night.start("scheduler", "tick", id).exited)])
  report = await night.json("report", "--all")
}, 4 * PATIENCE)

test("every acknowledged webhook is answered, and is not taken a second time", async () => {
  expect((await deliveries()).map(({ state, outcome }) => `${state} ${outcome}`)).toEqual(rounds.map(() => "done done"))
  for (const { round } of rounds) {
    expect(commentsOn(round)).not.toBeEmpty()
    expect(await night.webhook({ number: round, title: `webhook-${round}` })).toBe(200)
  }
})

test("a delivery that had its answer is not run again, and one that was done is not posted again", () => {
  expect(callsWhenAnswered).not.toBeEmpty()
  for (const [round, calls] of Object.entries(callsWhenAnswered))
    expect(callsFor(`webhook-${round}`)).toHaveLength(calls)
  for (const [round, posts] of Object.entries(commentsWhenDone)) expect(commentsOn(round)).toHaveLength(posts)
})

test("each job's slot runs at most once, and its end is reported", () => {
  for (const { round } of rounds) {
    const ends = report.entries.filter(({ name }) => name === `job-${round}`).map(({ outcome }) => outcome)
    expect(ends.join()).toMatch(/^(done|interrupted)$/)
    expect(callsFor(`job-${round}`).length).toBeOneOf(ends[0] === "done" ? [1] : [0, 1])
  }
})

test("the report asks a person for each killed goal, and for no delivery that recovered by itself", () => {
  const waiting = report.entries.filter(({ section, kind }) => section === "needs-you" && kind !== "job")
  expect(waiting.map(({ sessionID, outcome }) => `${sessionID} ${outcome}`).sort()).toEqual(
    goals.map((sessionID) => `${sessionID} interrupted`).sort(),
  )
  const delivered = report.entries.filter(({ kind }) => kind === "delivery").map(({ id }) => id)
  expect(delivered.sort()).toEqual(rounds.map(({ round }) => `issue-${round}`))
})

test("a killed goal waits, and can be resumed to its end", async () => {
  for (const [index, sessionID] of goals.entries()) {
    expect(callsFor(`Reach goal-${index + 1}`)).toHaveLength(1)
    await morning.command("goal", "resume", undefined, { sessionID })
  }
  await waitFor(async () => {
    const { entries } = await night.json("report")
    return goals.every((id) => entries.some(({ sessionID, outcome }) => sessionID === id && outcome === "done"))
  })
})

test("nothing outlives the last host", async () => {
  process.kill(morning.server.pid, "SIGKILL")
  await night.noProcessLeft()
})
