import { expect, test } from "bun:test"
import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { createSandbox, freePort, waitFor } from "@agent-perks/testkit"
import { startAws, startSmtp } from "../../plugin-email/src/servers.fixture.ts"
import { BIN } from "../src/hub.fixture.ts"

const EXAMPLES = join(import.meta.dirname, "../../../examples/services")

test.each(["gateway", "scheduler", "email"])(
  "systemd accepts the %s's unit, whose command starts and stops",
  async (name) => {
    await using aws = await startAws()
    await using smtp = await startSmtp()
    await using sandbox = await createSandbox({ env: { AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test" } })
    // systemd takes %h from the user's account, which is not the sandbox's home.
    const text = (await Bun.file(join(EXAMPLES, `perks-${name}.service`)).text()).replaceAll("%h", sandbox.home)
    const gateway = { port: await freePort(), secret: "shared-with-the-sender", routes: { any: {} } }
    const email = { sqs: await aws.queue(), smtp: smtp.url, from: "bot@acme.test" }
    sandbox.write({ "~/perks.service": text, "~/project/tfcode.json": { gateway, email } })
    mkdirSync(sandbox.path("~/.bun/bin"), { recursive: true })
    symlinkSync(BIN, sandbox.path("~/.bun/bin/perks"))
    symlinkSync(process.execPath, sandbox.path("~/.bun/bin/bun"))
    const verified = await sandbox.spawn(["systemd-analyze", "verify", sandbox.path("~/perks.service")]).exited
    expect([verified.exitCode, verified.stderr.includes("perks.service")], verified.stderr).toEqual([0, false])

    const setting = (key) => new RegExp(`^${key}=(.*)$`, "m").exec(text)?.[1]
    const place = { cwd: setting("WorkingDirectory") ?? sandbox.home, env: { PATH: setting("Environment=PATH") } }
    const service = sandbox.spawn(setting("ExecStart").split(" "), place)
    await waitFor(() => service.output.stdout || service.output.stderr)
    process.kill(service.pid, "SIGTERM")
    expect(await service.exited).toMatchObject({ exitCode: 0 })
  },
)
