// The sandbox looks like an ordinary machine. No OpenCode is needed for these.

import { expect, test } from "bun:test"
import { spawn } from "node:child_process"
import { existsSync, globSync, mkdirSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { runProcess } from "@agent-perks/system"
import { startRegistry, waitFor } from "@agent-perks/testkit"
import { script } from "../src/scripts.ts"
import { CANARY, confined, project, server, systemThatLacks } from "./sandbox.fixture.ts"

test("ShellCheck finds nothing in the scripts", async () => {
  const cwd = fileURLToPath(new URL("../src/shell", import.meta.url))
  const checked = await runProcess(["shellcheck", ...globSync("*.sh", { cwd })], { cwd, timeoutMs: 60_000 })
  expect(checked).toMatchObject({ exitCode: 0, stdout: "" })
})

test("profiles, histories, unheard-of stores and other projects' env files are absent or empty", async () => {
  const inHome =
    ".bashrc .zshrc .zhistory .psql_history .local/share/fish/fish_history .config/pnpm/auth.ini .new/token code/b/.env"
  const files = Object.fromEntries(
    [...inHome.split(" ").map((name) => `~/${name}`), "../beside/.env"].map((file) => [file, CANARY]),
  )
  await using machine = await project({}, { files })
  const { run } = await confined(machine, { settings: { allow_read: ["../beside"] } })
  expect(await run("grep -r 'canar[y]' ~ ../beside")).toEqual({ exitCode: 1, output: "" })
  expect((await run("cat ../beside/.env ~/.zshrc")).output).toMatch(/^cat: \S+zshrc: No such file.*allow_read/s)
})

test("/tmp and the runtime folder can be written, by zsh too, and are the sandbox's alone", async () => {
  await using machine = await project()
  const [first, second] = [await confined(machine, { clone: "a" }), await confined(machine, { clone: "b" })]
  const made = (await first.ok('mktemp -d /tmp/suite-XXXXXX; touch "$XDG_RUNTIME_DIR/lock" /var/tmp/a')).trim()
  expect(await first.ok("cat > note <<EOF\nhere\nEOF\ncat note", "zsh")).toBe("here\n")
  expect([
    existsSync(made),
    (await first.run(`ls ${made}`)).exitCode,
    (await second.run(`ls ${made}`)).exitCode,
  ]).toEqual([false, 0, 2])
})

test("a scope's registry in ~/.npmrc holds, and its token stays hidden", async () => {
  await using machine = await project(
    {},
    { files: { "package.json": {}, "~/ui/package.json": { name: "@acme/ui", version: "1.0.0" } } },
  )
  const [own, everybodys] = [await startRegistry([machine.path("~/ui")]), await startRegistry([])]
  for (const registry of [own, everybodys]) machine.onDispose(registry.close)
  machine.write({ "~/.npmrc": `@acme:registry=${own.url}\n${own.url.replace("http:", "")}/:_authToken=${CANARY}\n` })
  const forward_ports = [own, everybodys].map(({ url }) => Number(new URL(url).port))
  const { ok } = await confined(machine, { settings: { forward_ports }, env: { npm_config_registry: everybodys.url } })
  const output = await ok(
    "npm install --offline=false --no-audit --no-update-notifier @acme/ui; ls node_modules/@acme/ui; cat ~/.npmrc",
  )
  expect(output).not.toContain(CANARY)
  expect(everybodys.requests).toEqual([])
})

test("caches are warm and installed programs are found, and what a run does to them reaches nobody else", async () => {
  const [cached, browser] = ["~/.npm/_cacache/entry", "~/.cache/ms-playwright/chrome"]
  await using machine = await project({}, { files: { [cached]: "warm\n", [browser]: "#!/bin/sh\necho browser\n" } })
  const [run, delivery] = [await confined(machine, { clone: "a" }), await confined(machine, { clone: "b" })]
  expect(await run.ok(`cat ${cached}; "$XDG_CACHE_HOME/ms-playwright/chrome"`)).toBe("warm\nbrowser\n")
  await run.ok(`echo planted > ${cached}; mkdir ~/.cache/new; echo planted > ~/.cache/new/a`)
  expect((await run.run(`echo planted > ${browser}`)).output).toContain("Read-only file system")
  for (const other of [delivery, await confined(machine)])
    expect(await other.ok(`cat ${cached}; test ! -e ~/.cache/new`)).toBe("warm\n")
  expect(machine.read(cached)).toBe("warm\n")
})

test("with a bubblewrap before 0.10, caches are warm too, and the network is as confined", async () => {
  await using machine = await project({}, { files: { "~/.npm/_cacache/entry": "", "~/.pyenv/version": "" } })
  using listed = server("rows")
  using unlisted = server(CANARY)
  const env = systemThatLacks(machine, "the options for overlays")
  const { ok, run } = await confined(machine, { clone: "a", env, settings: { forward_ports: [listed.port] } })
  expect(await ok(`touch ~/.npm/_cacache/new; ls ~/.npm/_cacache; curl -s ${listed.url}`)).toBe("entry\nnew\nrows")
  expect(readdirSync(machine.path("~/.npm/_cacache"))).toEqual(["entry"])
  expect((await run("touch ~/.pyenv/version")).output).toContain("Read-only file system")
  expect(await ok("grep CapEff /proc/self/status")).toMatch(/\t0+\n/)
  await run(`curl -s ${unlisted.url}; curl -s --noproxy '' ${unlisted.url}`)
  expect(unlisted.requests).toEqual([])
})

test("on a disk that cannot hold layers, caches start empty", async () => {
  await using machine = await project({}, { files: { "~/.npm/_cacache/entry": "", "~/.yarn/berry/zip": "" } })
  const { ok } = await confined(machine, { env: systemThatLacks(machine, "a disk for layers") })
  expect(await ok("touch ~/.npm/_cacache/new; ls ~/.npm/_cacache; ls ~/.yarn/berry")).toBe("new\nzip\n")
  expect(readdirSync(machine.path("~/.npm/_cacache"))).toEqual(["entry"])
})

test("an install can set git's hooks, which holds inside and has no effect outside", async () => {
  const files = { "package.json": { scripts: { prepare: "git config --local core.hooksPath hooks" } } }
  await using machine = await project({}, { files })
  for (const clone of ["a", undefined]) {
    const { ok, directory } = await confined(machine, { clone })
    expect(await ok("npm install --silent; git config core.hooksPath; git config user.name")).toBe("hooks\nTest\n")
    expect(machine.read(join(directory, ".git/config"))).not.toContain("hooksPath")
  }
})

test("in a clone, an install can write git's hooks, which stay in the sandbox", async () => {
  await using machine = await project()
  const { ok, directory, sandbox } = await confined(machine, { clone: "a" })
  await ok("echo true > .git/hooks/pre-commit")
  expect([readdirSync(join(directory, ".git/hooks")), sandbox.notesFor("", "")]).toEqual([[], []])
})

test("a login shell keeps the PATH, and allow_read makes nothing in the project read-only", async () => {
  await using machine = await project({}, { files: { "~/tools/mine": "#!/bin/sh\necho found\n", "docs/a": "" } })
  const env = { PATH: `${machine.path("~/tools")}:${machine.env.PATH}` }
  const { ok } = await confined(machine, { env, settings: { allow_read: ["docs"] } })
  expect(await ok("bash -lc mine 2>/dev/null; touch docs/b")).toBe("found\n")
})

test("what a run in the checkout itself has downloaded is gone with its sandbox", async () => {
  await using machine = await project()
  const { ok, sandbox } = await confined(machine)
  await ok("mkdir -p ~/.cache/new/inner; chmod a-w ~/.cache/new")
  await sandbox.close()
  expect(readdirSync(machine.path("~/.cache/tfcode-sandbox"))).toEqual([])
})

test("a write to the user's profile stays in the sandbox, and the model is told so", async () => {
  await using machine = await project({}, { files: { "~/.bashrc": "mine\n" } })
  const { run } = await confined(machine)
  const { output } = await run("sleep 0.05; echo more >> ~/.bashrc; false")
  expect(output).toMatch(/refused writing \S+\.bashrc.*allow_write.*in its place/)
  expect(machine.read("~/.bashrc")).toBe("mine\n")
})

test("Node prints its own warnings, and none about the proxy", async () => {
  await using machine = await project()
  const { ok } = await confined(machine)
  const output = await ok(`node -e 'process.emitWarning("mine")'`)
  expect([output.includes("mine"), output.includes("Proxy")]).toEqual([true, false])
})

test("in a clone, whatever names the checkout finds the clone, and git still has the history", async () => {
  await using machine = await project({}, { files: { "bin/tool": "#!/bin/sh\necho checkout\n" } })
  await machine.sh('mkdir ~/bin; ln -s "$PWD/bin/tool" ~/bin/linked')
  const directory = machine.path("~/.local/share/tfcode/workspaces/a/clone/app")
  const env = { PATH: `${machine.path("bin")}:${machine.path("~/bin")}:${machine.env.PATH}` }
  const { ok } = await confined(machine, {
    clone: "a",
    env,
    prepare: `rm -r .git; git clone -qn --shared "${machine.directory}" x; mv x/.git .; rmdir x`,
  })
  await ok("sed -i s/checkout/clone/ bin/tool")
  expect(await ok(`tool; linked; "${directory}/bin/tool"; git log --format=%s`)).toBe("clone\nclone\nclone\nStart\n")
  expect(machine.read("bin/tool")).toContain("checkout")
})

test("a sandbox whose rules do not hold says so as it starts, and runs nothing", async () => {
  // It runs the last two words alone, which start the command loop. The relays would otherwise listen on this machine's own ports.
  const unconfined = '#!/bin/sh\n[ "$1" = --help ] || { shift $(($# - 2)); exec "$@"; }'
  await using machine = await project({}, { files: { "~/bin/bwrap": unconfined } })
  const { run } = await confined(machine, { env: { PATH: `${machine.path("~/bin")}:${machine.env.PATH}` } })
  await expect(run("touch ran")).rejects.toThrow(/self-test failed: the hidden file .* can be read/)
  expect(existsSync(machine.path("ran"))).toBe(false)
})

// On Linux the process namespace would hide a failure of this, so the command loop runs here as it does on macOS, without Seatbelt.
test("the command loop gives a command a pipe for its input, and ends what commands have left running", async () => {
  await using machine = await project()
  const [spool, queue] = [machine.path("~/spool"), machine.path("~/queue")]
  // A folder in this place makes the self-test's write fail, as the sandbox would.
  mkdirSync(join(spool, "self-test"), { recursive: true })
  const places = { spool, root: machine.directory, checkout: "", preload: "", hidden: machine.path("~/absent") }
  machine.write({
    "~/commandLoop": script("commandLoop", { ...places, variables: [] }),
    "~/wrapper": script("wrapper", { spool, queue, shell: "sh", cat: "cat", mkfifo: "mkfifo", withheld: "" }),
  })
  const commandLoop = spawn("bash", [machine.path("~/commandLoop")], {
    env: { ...machine.env, SHLVL: "2" },
    detached: true,
  })
  await machine.sh("mkfifo ~/queue")
  const command = machine.spawn(
    [machine.path("~/wrapper"), "-c", "readlink /proc/self/fd/0; sleep 60 >/dev/null 2>&1 & echo $!"],
    { stdin: "text" },
  )
  await waitFor(() => existsSync(join(spool, "0.args")))
  commandLoop.stdin.write("0\n")
  const [input, pid] = (await command.exited).stdout.split("\n")
  expect(input).toStartWith("pipe:")
  const isRunning = async () => (await machine.sh(`cat /proc/${pid}/cmdline || :`)).includes("sleep")
  await waitFor(isRunning)
  commandLoop.stdin.end()
  await waitFor(async () => !(await isRunning()), "the server to end")
})

test("a run gets its registries without the tokens in their addresses, and the folder beside its checkout", async () => {
  const address = `https://dl.cloudsmith.io/${CANARY}/acme/main/python/simple/`
  await using machine = await project(
    {},
    {
      env: { PIP_INDEX_URL: address },
      files: { "~/.condarc": `channels:\n  - ${address}\n`, "../library/a": "Beside\n" },
    },
  )
  const { ok } = await confined(machine, { clone: "one", settings: { allow_read: ["../library"] } })
  const left = address.replace(CANARY, "withheld-by-the-sandbox")
  expect(await ok('echo "$PIP_INDEX_URL"; cat ~/.condarc ../library/a')).toBe(
    `${left}\nchannels:\n  - ${left}\nBeside\n`,
  )
  expect(await ok("env; cat /proc/[0-9]*/environ 2>/dev/null || true")).not.toContain(CANARY)
})

test("the settings beside an installed program hold without their tokens, unless allow_read names them", async () => {
  const registry = "@acme:registry=https://npm.example.com/\n"
  const files = ["v20.1.0", "v22.1.0"].map((version) => `~/.nvm/versions/node/${version}/etc/npmrc`)
  await using machine = await project()
  machine.write({
    ...Object.fromEntries(files.map((file) => [file, `${registry}//npm.example.com/:_authToken=${CANARY}\n`])),
    "~/.nvm/versions/node/v22.1.0/bin/tool": "",
  })
  const env = { PATH: `${machine.path("~/.nvm/versions/node/v22.1.0/bin")}:${machine.env.PATH}` }
  for (const clone of ["one", undefined]) {
    const { ok } = await confined(machine, { clone, env })
    expect(await ok(`cat ${files.join(" ")}`)).toBe(registry + registry)
  }
  const { ok } = await confined(machine, { clone: "two", env, settings: { allow_read: files } })
  expect(await ok(`cat ${files[0]}`)).toContain(CANARY)
})
