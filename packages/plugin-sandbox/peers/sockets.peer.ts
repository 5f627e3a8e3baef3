// The host's Unix sockets stay out of reach. Each socket here is one that the test itself has made.

import { expect, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { basename, dirname } from "node:path"
import { waitFor } from "@agent-perks/testkit"
import { LANDLOCK } from "../src/scripts.ts"
import { confined, project, server, systemThatLacks } from "./sandbox.fixture.ts"

const connect = (path) =>
  `/usr/bin/python3 -c 'import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.makefile().read(), end="")' "${path}"`

/** Starts a server outside the sandbox, and proves that it answers there. A `contained` one is in none of this namespace's lists. */
async function listen(machine, file, { contained = false, relative = contained } = {}) {
  const path = machine.path(file)
  mkdirSync(dirname(path), { recursive: true })
  const socat = ["socat", `UNIX-LISTEN:${relative ? basename(path) : path},fork`, "SYSTEM:echo reached"]
  machine.spawn(contained ? ["unshare", "--net", ...socat] : socat, { cwd: dirname(path) })
  await waitFor(async () => (await machine.sh(`${connect(path)} || :`)) === "reached\n", "the server to listen")
  return connect(path)
}

/** A folder outside /tmp and the home folder. Only root can make it, and the peers' programs are installed as root too. */
function folderIn(machine, parent) {
  const folder = mkdtempSync(`${parent}/perks-test-`)
  machine.onDispose(() => rmSync(folder, { recursive: true }))
  return folder
}

function mount(machine, ...words) {
  expect(spawnSync("mount", words).status).toBe(0)
  machine.onDispose(() => spawnSync("umount", ["--lazy", words.at(-1)]))
}

/** Makes a socket in each folder while a command runs, and gives what that command then hears from them. */
async function heardFromLateSockets(machine, { run, directory }, folders) {
  const waiting = run("touch began; until [ -e attempts ]; do sleep 0.02; done; sh attempts 2>/dev/null; echo lived")
  await waitFor(() => existsSync(`${directory}/began`))
  const attempts = []
  for (const folder of folders) attempts.push(await listen(machine, `${folder}/server`, { contained: true }))
  machine.write({ [`${directory}/list`]: attempts.join("\n") })
  await machine.sh(`cd "${directory}"; mv list attempts`)
  return (await waiting).output
}

const TALK_TO_ITSELF = `node -e 'const net = require("net"), [, path] = process.argv
const server = net.createServer((socket) => { socket.end("mine"); server.close() })
server.listen(path, () => net.connect(path).pipe(process.stdout))'`

test.each(["nothing", "the options for overlays", "a disk for layers"])(
  "a run has sockets of its own and reaches none of the host's, whenever and however it is bound: the system lacks %s",
  async (lacks) => {
    await using machine = await project({}, { files: { "~/.pyenv/version": "3\n", "~/data/rows": "rows\n" } })
    const system = ["/opt", "/usr/share", "/etc", "/var/lib"].map((parent) => folderIn(machine, parent))
    const env = systemThatLacks(machine, lacks)
    const inside = await confined(machine, { clone: "a", env, settings: { allow_read: ["~/data"] } })
    const folders = [...system, "~/.pyenv", "~/data", "~/.docker", "../tmp", "."]
    expect(await heardFromLateSockets(machine, inside, folders)).toBe("lived\n")
    expect(await inside.ok(`cat ~/.pyenv/version ~/data/rows; test -S ${system[0]}/server`)).toBe("3\nrows\n")
    expect(await inside.ok(`${TALK_TO_ITSELF} /tmp/own; ${TALK_TO_ITSELF} own`)).toBe("minemine")
  },
)

const SHARING = [
  ["in place", ".", {}],
  ["in the user's own session", "~/.pyenv", { attended: true }],
  ["with allow_write", "~/data", { clone: "a", settings: { allow_write: ["~/data"] } }],
  ["on a system without overlays", "~/.pyenv", { clone: "a", lacks: "overlays" }],
]
const hasLandlock = spawnSync("perl", ["-e", LANDLOCK]).status === 0

test.if(hasLandlock).each([...SHARING, ["with an old bubblewrap", ".", { lacks: "the options for overlays" }]])(
  "with Landlock, work %s has sockets of its own, and reaches none of the host's",
  async (_, shared, { lacks, ...options }) => {
    await using machine = await project({}, { files: { "~/.pyenv/version": "", "~/data/rows": "" } })
    using listed = server("rows")
    const settings = { ...options.settings, forward_ports: [listed.port] }
    const inside = await confined(machine, { ...options, settings, env: systemThatLacks(machine, lacks) })
    expect(await heardFromLateSockets(machine, inside, [shared])).toBe("lived\n")
    const moves = "mkdir a b; touch a/file; ln a/file b/file"
    expect(await inside.ok(`${moves}; ${TALK_TO_ITSELF} own; curl -s ${listed.url}`)).toBe("minerows")
  },
)

test.each([...SHARING, ["that has switched them off", ".", { clone: "a", settings: { own_sockets: false } }]])(
  "without Landlock, work %s has no Unix sockets, and is told of the setting",
  async (_, shared, { lacks, ...options }) => {
    await using machine = await project({}, { files: { "~/.pyenv/version": "", "~/data/rows": "" } })
    const inside = await confined(machine, { ...options, env: systemThatLacks(machine, "Landlock", lacks) })
    expect(await heardFromLateSockets(machine, inside, [shared])).toBe("lived\n")
    const python = (code) => `/usr/bin/python3 -c 'from socket import *; ${code}'`
    for (const script of [
      `${TALK_TO_ITSELF} /tmp/own`,
      python("socket(AF_UNIX)"),
      python("socketpair(type=SOCK_DGRAM)"),
    ])
      expect((await inside.run(script)).output, script).toContain("set sandbox.own_sockets to true")
    await inside.ok(python("socketpair(); socketpair(type=SOCK_SEQPACKET); socket().listen()"))
  },
)

test("with own_sockets, work in place has them, and a socket that is there already is covered", async () => {
  await using machine = await project()
  const early = await listen(machine, "early")
  const { ok } = await confined(machine, { settings: { own_sockets: true }, env: systemThatLacks(machine, "Landlock") })
  expect(await ok(`${TALK_TO_ITSELF} own; ! ${early} 2>/dev/null`)).toBe("mine")
})

test("a folder in which a socket and a disk are mounted is shown with its files, and without that socket", async () => {
  await using machine = await project(
    {},
    { files: { "~/data/engine": "", "~/data/disk/.keep": "", "~/data/a": "a\n" } },
  )
  await listen(machine, "../tmp/engine")
  mount(machine, "--bind", machine.path("../tmp/engine"), machine.path("~/data/engine"))
  mount(machine, "-t", "tmpfs", "disk", machine.path("~/data/disk"))
  await machine.sh("echo b > ~/data/disk/b; ln -s disk/b ~/data/link")
  const onDisk = await listen(machine, "~/data/disk/server", { contained: true })
  const { run, ok } = await confined(machine, { clone: "a", settings: { allow_read: ["~/data"] } })
  expect(await ok("cat ~/data/a ~/data/link; ! touch ~/data/new ~/data/disk/new 2>/dev/null")).toBe("a\nb\n")
  for (const attempt of [onDisk, connect("$HOME/data/engine")]) expect((await run(attempt)).exitCode, attempt).toBe(1)
})

test("in the user's own session, changes show at once, and with own_sockets the sockets in the shared folders are covered", async () => {
  await using machine = await project({}, { files: { "~/data/rows": "old\n", "mounted engine": "" } })
  const attempts = [await listen(machine, "../tmp/engine"), await listen(machine, "~/data/server")]
  attempts.push(await listen(machine, "early"), await listen(machine, "relative", { relative: true }))
  mount(machine, "--bind", machine.path("../tmp/engine"), machine.path("mounted engine"))
  const settings = { allow_read: ["~/data", "../tmp/engine"], own_sockets: true }
  const { run, ok } = await confined(machine, { attended: true, settings, env: systemThatLacks(machine, "Landlock") })
  await ok("cat ~/data/rows")
  await machine.sh("cd ~/data; echo new > next; mv next rows")
  expect(await ok("cat ~/data/rows")).toBe("new\n")
  attempts.push(connect("mounted engine"), await listen(machine, "late"))
  for (const attempt of attempts) expect((await run(attempt)).exitCode, attempt).toBe(1)

  await ok("setsid sh -c 'echo $$ > pid; exec sleep 60' >/dev/null 2>&1 & until [ -s pid ]; do sleep 0.01; done")
  await listen(machine, "later")
  await ok("kill $(cat pid)")
})

test("a folder outside the system's is absent until allow_read names it, and a program that is linked from the PATH is found", async () => {
  await using machine = await project({}, { files: { "~/bin/.keep": "" } })
  const folder = folderIn(machine, "/var/lib")
  machine.write({ [`${folder}/data/rows`]: "rows\n", [`${folder}/v1/bin/tool`]: "#!/bin/sh\necho found\n" })
  await machine.sh(`ln -s v1 ${folder}/current; ln -s ${folder}/current/bin/tool ~/bin/tool`)
  const env = { PATH: `${machine.path("~/bin")}:${machine.env.PATH}` }
  const { run, ok } = await confined(machine, { env })
  expect(await ok("tool")).toBe("found\n")
  expect((await run(`cat ${folder}/data/rows`)).output).toMatch(/No such file.*rows" to sandbox.allow_read/s)
  expect((await run(`touch ${folder}/new`)).output).toMatch(/Read-only.*to sandbox.allow_write/s)
  const socket = await listen(machine, `${folder}/server`)
  expect((await run(`${socket} || ls ${folder}/server`)).output).toContain("No setting opens a socket")
  const opened = await confined(machine, { clone: "a", settings: { allow_read: [folder] } })
  expect(await opened.ok(`cat ${folder}/data/rows; ! ${socket} 2>/dev/null`)).toBe("rows\n")
})
