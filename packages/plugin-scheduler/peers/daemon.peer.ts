import { expect, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { BIN, cli, schedulerSandbox } from "../src/scheduler.fixture.ts"

test("a running daemon fires a new job within a minute of its slot, and perks report shows it", async () => {
  await using sandbox = await schedulerSandbox({ files: { "tfcode.json": { scheduler: { backend: "daemon" } } } })
  const daemon = sandbox.spawn([process.execPath, BIN, "daemon"])
  await waitFor(() => daemon.output.stdout.includes("is running"))
  const added = await cli(sandbox, "add", "--cron", "* * * * *", "--prompt", "Say hello", "--once", "--json")
  const job = JSON.parse(added.stdout)
  expect(job).toMatchObject({ backend: "daemon", can_fire: true })

  await waitFor(() => sandbox.model.requests.length > 0, "the daemon to fire the job", 100_000)
  const [, started] = /^(\S+) start: On schedule/m.exec((await cli(sandbox, "logs", job.id)).stdout)
  expect(Date.parse(started)).toBeLessThan(Date.parse(job.next[0]) + 60_000)
  const report = [process.execPath, `${import.meta.dirname}/../../host/src/bin.ts`, "report"]
  await waitFor(async () => /Job done.*Say hello/.test((await sandbox.spawn(report).exited).stdout))
}, 150_000)
