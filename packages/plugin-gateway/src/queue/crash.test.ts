import { expect, setDefaultTimeout, test } from "bun:test"
import { waitFor } from "@agent-perks/testkit"
import { gatewayProject, startSink } from "../gateway.fixture.ts"

setDefaultTimeout(120_000)

test("after kill -9 under load, every delivery that got a 202 is still there and is carried out", async () => {
  await using sink = await startSink()
  const route = {
    prompt: "{n}",
    session: "{lane}",
    deliver_only: true,
    deliver: "http",
    deliver_extra: { url: sink.url },
  }
  await using project = await gatewayProject({ routes: { route } })
  const accepted = []
  let sent = 0

  for (const round of [1, 2, 3]) {
    const gateway = await project.start()
    async function flood() {
      for (;;) {
        const n = sent++
        if ((await project.send("route", { n, lane: n % 2 ? n % 7 : undefined })).code === 202) accepted.push(String(n))
      }
    }
    const flooding = Promise.allSettled(Array.from({ length: 32 }, flood))
    await waitFor(() => accepted.length > round * 250)
    await gateway.kill("SIGKILL")
    await flooding
  }
  const store = await project.store()
  expect(store.countOpen()).toBeGreaterThan(0)

  await project.start("--worker-only")
  await waitFor(() => store.countOpen() === 0)
  const posted = new Set(sink.posts.map(({ body }) => body.reply))
  expect(accepted.filter((n) => !posted.has(n))).toEqual([])
})
