import { expect, test } from "bun:test"
import { loadConfig } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { checksOn } from "./doctor.ts"

test("on macOS, doctor names the permission that alerts need, and the terminal is used too", async () => {
  await using sandbox = await createSandbox({ files: { "~/bin/osascript": "#!/bin/sh\n" } })
  const config = await loadConfig({
    directory: sandbox.directory,
    env: { ...sandbox.env, PATH: sandbox.path("~/bin") },
  })
  expect((await checksOn("darwin", config, undefined)).map(({ message }) => message)).toEqual([
    "Notifications go to: desktop, terminal",
    expect.stringContaining("Script Editor"),
  ])
})
