import { afterAll, beforeEach, expect, test } from "bun:test"
import { text } from "node:stream/consumers"
import { createSandbox, listen } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { terminalSequence } from "./desktop.ts"
import { alertSettingsSchema, desktopCommands, sendAlert } from "./index.ts"

const sandbox = await createSandbox({ files: { "bin/notify-send": '#!/bin/sh\nprintf "%s|" "$@" > "$HOME/shown"' } })
const received = []
let statuses = []
const server = await listen(async (request, response) => {
  received.push({ url: request.url, headers: request.headers, body: await text(request) })
  response.writeHead(statuses.shift() ?? 200).end()
})
afterAll(() => Promise.all([sandbox.dispose(), server.close()]))
beforeEach(() => void received.splice(0))

const { directory } = sandbox
const env = { ...sandbox.env, PATH: `${sandbox.path("bin")}:${sandbox.env.PATH}` }
const alert = { event: "permission", headline: "Permission request", detail: "<b> $(touch ran) hunter2", directory }
const send = (settings, options) =>
  sendAlert(alert, alertSettingsSchema.parse({ terminal: false, ...settings }), {
    env,
    mask: async (text) => text,
    ...options,
  })

test("with no settings, Linux gets notify-send, with markup made plain", async () => {
  expect(await send({})).toEqual([{ channel: "desktop" }])
  expect(sandbox.read("~/shown")).toBe(
    "--app-name=Perks|--|OpenCode · my projé|Permission request\n&lt;b&gt; $(touch ran) hunter2|",
  )
})

test("over SSH, the remote machine's desktop is left alone", async () => {
  expect(await send({}, { env: { ...env, SSH_CONNECTION: "yes" } })).toEqual([])
})

test("what leaves the machine is masked, and stays text", async () => {
  const command = 'printf %s "$PERKS_ALERT_BODY" > body; cat > json'
  const settings = {
    desktop: false,
    ntfy: { url: `${server.url}/topic`, token: "t" },
    webhook: `${server.url}/hook`,
    command,
  }
  const sent = await send(settings, { mask: async (detail) => detail.replace("hunter2", "***") })
  expect(sent).toEqual([{ channel: "ntfy" }, { channel: "webhook" }, { channel: "command" }])
  const body = "Permission request\n<b> $(touch ran) ***"
  const ntfy = received.find(({ url }) => url.startsWith("/topic"))
  expect(ntfy).toMatchObject({ body, headers: { authorization: "Bearer t" } })
  expect(new URL(ntfy.url, server.url).searchParams.get("title")).toBe("OpenCode · my projé")
  expect(JSON.parse(received.find(({ url }) => url === "/hook").body)).toMatchObject({ event: "permission", body })
  expect([sandbox.read("body"), JSON.parse(sandbox.read("json")).body]).toEqual([body, body])
})

test("if masking fails, only the headline leaves", async () => {
  await send({ desktop: false, ntfy: server.url }, { mask: () => Promise.reject(new Error("broken")) })
  expect(received[0].body).toBe("Permission request")
})

test("a server's error is tried once more, then reported", async () => {
  statuses = [503, 503]
  expect(await send({ desktop: false, webhook: server.url })).toEqual([
    { channel: "webhook", error: "the server answered 503" },
  ])
  expect(received).toHaveLength(2)
})

test("on macOS, Windows and WSL no text enters a script, and there is one sound", () => {
  const shown = { title: '" & evil', body: "'; evil", sound: true }
  const [show, ...sounds] = desktopCommands(shown, {}, "darwin")
  expect(show.argv.slice(-2)).toEqual([shown.title, shown.body])
  expect(show.argv.slice(0, -2).join()).not.toMatch(/evil|sound/)
  expect(sounds.map(({ argv }) => argv[0])).toEqual(["afplay"])
  for (const [toast] of [
    desktopCommands(shown, {}, "win32"),
    desktopCommands(shown, { WSL_DISTRO_NAME: "Debian" }, "linux"),
  ]) {
    expect(toast.argv.join()).not.toContain("evil")
    expect(toast.env).toMatchObject({
      PERKS_ALERT_BODY: shown.body,
      WSLENV: expect.stringContaining("PERKS_ALERT_BODY"),
    })
  }
})

test("no text can end a terminal sequence early", () => {
  const any = fc.string({ unit: fc.constantFrom("\x1b", "\x07", "\x9c", "\\", ";", "\n", "a") })
  const controls = (title, body) => terminalSequence({ title, body, sound: true }, {}).replace(/\P{Cc}/gu, "")
  fc.assert(
    fc.property(any, any, (title, body) => controls(title, body) === "\x1b\x1b\x07"),
    { seed: 1 },
  )
  expect(terminalSequence({ title: "a", body: "b", sound: true }, { TMUX: "1" })).toBe(
    "\x1bPtmux;\x1b\x1b]9;a: b\x1b\x1b\\\x1b\\\x07",
  )
  expect(terminalSequence({ title: "a", body: "b", sound: true }, { TERM: "xterm-ghostty" })).not.toContain("\x07")
})
