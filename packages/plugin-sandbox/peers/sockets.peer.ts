// The host's Unix sockets stay out of reach. Each socket here is one that the test itself has made.

import { expect, test } from "bun:test"
import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { basename, dirname } from "node:path"
import { waitFor } from "@agent-perks/testkit"
import { confined, project } from "./sandbox.fixture.ts"

const connect = (path) => `socat -u "UNIX-CONNECT:${path}" -`

/** Starts a server outside the sandbox, and proves that it answers there. A `contained` one is in none of this namespace's lists. */
async function listen(machine, file, { contained = false, relative = contained } = {}) {
  const path = machine.path(file)
  mkdirSync(dirname(path), { recursive: true })
  const server = ["socat", `UNIX-LISTEN:${relative ? basename(path) : path},fork`, "SYSTEM:echo reached"]
  machine.spawn(contained ? ["unshare", "--net", ...server] : server, { cwd: dirname(path) })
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

test("a run reaches no socket of the host's, whenever and however it is bound, and a new one ends no command", async () => {
  await using machine = await project({}, { files: { "~/.pyenv/version": "3\n", "~/data/rows": "rows\n" } })
  const [unlisted, installed] = [folderIn(machine, "/var/lib"), folderIn(machine, "/opt")]
  const { run, ok, directory } = await confined(machine, { clone: "a", settings: { allow_read: ["~/data"] } })
  const folders = [unlisted, installed, "~/.pyenv", "~/data", "~/.docker", "../tmp", "."]
  const waiting = run("touch began; until [ -e attempts ]; do sleep 0.02; done; sh attempts 2>/dev/null; echo lived")
  await waitFor(() => existsSync(`${directory}/began`))
  const attempts = []
  for (const folder of folders) attempts.push(await listen(machine, `${folder}/server`, { contained: true }))
  machine.write({ [`${directory}/list`]: attempts.join("\n") })
  await machine.sh(`cd "${directory}"; mv list attempts`)
  expect((await waiting).output).toBe("lived\n")
  expect(await ok(`cat ~/.pyenv/version ~/data/rows; test -S ${installed}/server`)).toBe("3\nrows\n")
})

test("a command's own sockets work, in /tmp and in the project", async () => {
  await using machine = await project()
  const { ok } = await confined(machine, { clone: "a" })
  for (const path of ["/tmp/own", "own"]) {
    const script = `socat UNIX-LISTEN:${path} SYSTEM:'echo mine' & socat -u UNIX-CONNECT:${path},retry=500,interval=0.01 -`
    expect(await ok(script)).toBe("mine\n")
  }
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

test("in the user's own session, changes show at once, and the sockets in the shared folders are covered", async () => {
  await using machine = await project({}, { files: { "~/data/rows": "old\n", "mounted engine": "" } })
  const attempts = [await listen(machine, "../tmp/engine"), await listen(machine, "~/data/server")]
  attempts.push(await listen(machine, "early"), await listen(machine, "relative", { relative: true }))
  mount(machine, "--bind", machine.path("../tmp/engine"), machine.path("mounted engine"))
  const allow_read = ["~/data", "../tmp/engine"]
  const { run, ok } = await confined(machine, { attended: true, settings: { allow_read } })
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
  const opened = await confined(machine, { settings: { allow_read: [folder] } })
  expect(await opened.ok(`cat ${folder}/data/rows; ! ${socket} 2>/dev/null`)).toBe("rows\n")
})
