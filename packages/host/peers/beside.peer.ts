// Goal and Loops beside three popular plugins. Each case runs in a process of its own, where only loopback exists.
import { beforeAll, expect, test } from "bun:test"
import { join } from "node:path"
import { installPublished, onLoopbackOnly } from "../bench/published/isolate.ts"

const VERSIONS = { "oh-my-opencode": "4.19.4", "oh-my-opencode-slim": "2.2.24", "@tarquinen/opencode-dcp": "3.1.14" }

const canIsolate = Bun.which("unshare") && Bun.spawnSync(onLoopbackOnly(["true"])).success
let installed = ""
beforeAll(async () => {
  if (canIsolate) installed = await installPublished("neighbours", VERSIONS)
}, 300_000)

test.skipIf(!canIsolate).each(
  Object.keys(VERSIONS).flatMap((name) => [
    [name, "before"],
    [name, "after"],
  ]),
)(
  "goals and loops keep their limits with %s listed %s the hub",
  async (name, place) => {
    const script = join(import.meta.dirname, "beside.fixture.ts")
    const { exitCode, stderr } = await Bun.$`${onLoopbackOnly([process.execPath, script, installed, name, place])}`
      .nothrow()
      .quiet()
    expect(exitCode, stderr.toString()).toBe(0)
  },
  240_000,
)
