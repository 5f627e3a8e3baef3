import { expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { mkdirSync } from "node:fs"
import * as fc from "fast-check"
import { plistText } from "../src/backends/launchd.ts"
import { onCalendar, unitTexts } from "../src/backends/systemd.ts"
import { expressions, instants, zones } from "../src/cron.fixture.ts"
import { nextSlots, parseSchedule } from "../src/cron.ts"
import { launcherFile } from "../src/launcher.ts"
import { schedulerSandbox } from "../src/scheduler.fixture.ts"
import { DAY, offsetAt } from "../src/zone.ts"

/** When systemd would fire any of these calendar lines. */
function elapses(lines, from, count) {
  const args = ["calendar", `--iterations=${count}`, `--base-time=@${from / 1000}`, ...lines]
  const output = execFileSync("systemd-analyze", args, { encoding: "utf8", env: { ...process.env, TZ: "UTC" } })
  const times = [...output.matchAll(/(?:Next elapse|Iter\w*\.? #\d+): \w+ (\S+) (\S+) UTC/g)]
  return [...new Set(times.map(([, day, time]) => Date.parse(`${day}T${time}Z`)))].sort((a, b) => a - b).slice(0, count)
}

/** This is written independently of cron-fields.ts, so that the two cannot share a mistake. */
function calendarOf(cron, zone) {
  const NAMES = { jan: 1, feb: 2, mar: 3, sun: 0, mon: 1, tue: 2 }
  const [minute, hour, day, month, weekday] = cron.split(" ").map((field, index) => {
    const [min, max] = [
      [0, 59],
      [0, 23],
      [1, 31],
      [1, 12],
      [0, 7],
    ][index]
    const items = field
      .toLowerCase()
      .replace(/[a-z]+/g, (name) => NAMES[name])
      .replace("*", `${min}-${max}`)
      .split(",")
    return [...Array(max + 1).keys()].filter((value) =>
      items.some((item) => {
        const [from, to = from, step = 1] = item.split(/[-/]/).map(Number)
        return value >= from && value <= to && (value - from) % step === 0
      }),
    )
  })
  const weekdays = [...new Set(weekday.map((value) => ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"][value % 7]))]
  const line = (names, days) => `${names} *-${month}-${days} ${hour}:${minute}:00 ${zone}`.trim()
  const [, , givenDay, , givenWeekday] = cron.split(" ")
  // Deliberate: with both day fields restricted, cron means either and systemd means both. So it is asked twice.
  return givenDay === "*" || givenWeekday === "*" ? [line(weekdays, day)] : [line("", day), line(weekdays, "*")]
}

test("generated expressions agree with systemd-analyze calendar, and our timer elapses at each slot", () => {
  let compared = 0
  fc.assert(
    fc.property(expressions, zones, instants, (cron, timezone, from) => {
      const theirs = elapses(calendarOf(cron, timezone), from, 4)
      // Deliberate: a date that never comes is an error, where systemd accepts it and never fires.
      if (theirs.length === 0) return void expect(() => parseSchedule({ cron, timezone })).toThrow("never comes")
      const schedule = parseSchedule({ cron, timezone })
      const ours = nextSlots(schedule, from, 4)
      expect(elapses([onCalendar(schedule.timerMinutes)], ours[0] - 1000, 1)).toEqual([ours[0]])

      // Deliberate: systemd drops a time that spring skips, and the second of two hours that autumn repeats.
      const steady = (slot) => offsetAt(timezone, slot) === offsetAt(timezone, slot - DAY / 24)
      const comparable = (slots) => slots.filter((slot) => steady(slot) && slot <= Math.min(ours[3], theirs[3]))
      expect(comparable(ours)).toEqual(comparable(theirs))
      compared += comparable(ours).length
    }),
    { seed: 5, numRuns: 400 },
  )
  expect(compared).toBeGreaterThan(1200)
})

const TIMER = { id: "0123456789", minutes: [5, 20, 35, 50], limitSeconds: 1020 }
async function awkwardHome() {
  const sandbox = await schedulerSandbox()
  sandbox.env.XDG_STATE_HOME = sandbox.path(`~/a b %h $HOME \${x} "q" 's' <&> é`)
  return sandbox
}

test("units pass systemd-analyze verify, and an awkward path comes through whole", async () => {
  await using sandbox = await awkwardHome()
  const { service, timer } = unitTexts(sandbox.env, TIMER)
  sandbox.write({ "~/units/job.service": service, "~/units/job.timer": timer })
  mkdirSync(sandbox.path("~/run"), { mode: 0o700 })
  const argv = ["systemd-analyze", "--user", "verify", "job.service", "job.timer"]
  const verify = (env) =>
    sandbox.spawn(argv, { cwd: sandbox.path("~/units"), env: { XDG_RUNTIME_DIR: sandbox.path("~/run"), ...env } })
      .exited
  // It exits with 0 on a line that it drops, so it has to be silent as well.
  expect(await verify()).toEqual({ exitCode: 0, stdout: "", stderr: "" })

  const { stdout } = await verify({ SYSTEMD_LOG_LEVEL: "debug" })
  // It prints the command quoted for a shell, and before the step that turns $$ into $.
  const printed = /Command Line: (.*)/.exec(stdout)[1]
  const words = execFileSync("/bin/sh", ["-c", `printf '%s\\n' ${printed}`], { encoding: "utf8" })
  expect(words.trimEnd().split("\n")).toEqual([
    "/bin/sh",
    launcherFile(sandbox.env).replaceAll("$", "$$$$"),
    "tick",
    TIMER.id,
  ])
})

test("Python's plistlib reads the plist", async () => {
  await using sandbox = await awkwardHome()
  const read = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))"
  const { stdout } = await sandbox.spawn(["/usr/bin/python3", "-c", read], { stdin: plistText(sandbox.env, TIMER) })
    .exited
  expect(JSON.parse(stdout)).toEqual({
    Label: "com.tfcode.job.0123456789",
    ProgramArguments: ["/bin/sh", launcherFile(sandbox.env), "tick", TIMER.id],
    RunAtLoad: true,
    StartCalendarInterval: TIMER.minutes.map((Minute) => ({ Minute })),
  })
})
