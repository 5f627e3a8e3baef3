// A repository in which a shell takes the place of the agent.
import { afterEach } from "bun:test"
import { join } from "node:path"
import { loadConfig } from "@agent-perks/config"
import { newRunID, openLedger, openRow, readRow, recordOutcome } from "@agent-perks/ledger"
import { listFolder } from "@agent-perks/system"
import { createSandbox } from "@agent-perks/testkit"
import { keepChanges } from "./changes.ts"
import { workspacesFolder } from "./folder.ts"
import { captureStart, collectWorkspace, prepareWorkspace } from "./index.ts"

export const LINES = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"
export const FILES =
  "find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -print | sort | xargs cksum"
export const STATE = "git status --porcelain --ignored; git ls-files -s; git diff; git rev-parse HEAD; git stash list"

/** Keeps one change, and throws if it is refused. */
export async function keepChange(ledger, row, options = {}) {
  const [result] = await keepChanges(ledger, [row], options)
  if (!result.kept) throw Object.assign(new Error(result.reason), result)
  return result
}

async function createProject(sandboxes, files) {
  const sandbox = await createSandbox({
    files: {
      "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
      ".gitignore": "node_modules/\n.env\nbuild/\nlocal/\ntfcode.json\n",
      "a.txt": LINES,
      "b.txt": "b\n",
      ...files,
    },
  })
  sandboxes.push(sandbox)
  const { env } = sandbox
  const ledger = openLedger(env)
  async function sh(script, cwd = sandbox.directory) {
    const { exitCode, stdout, stderr } = await sandbox.spawn(["sh", "-ec", script], { cwd }).exited
    if (exitCode !== 0) throw new Error(`${script}: ${stderr}`)
    return stdout
  }
  await sh("git add -A; git commit -qm Start")
  const collect = (id) => collectWorkspace(ledger, id, { isHostEdit: (_, __, after) => after.includes("host") })

  /** Submits a run, and returns its further steps. */
  async function submit({ directory = sandbox.directory, clean = false, ...more } = {}) {
    const id = newRunID()
    const about = { kind: "run", name: "Work", directory }
    openRow(ledger, { ...about, id, details: {} })
    const start = await captureStart(ledger, { run: id, directory, env, clean })
    async function work(script) {
      const config = await loadConfig({ directory, env })
      const { signal } = new AbortController()
      const request = { run: id, start, name: id, message: "Work", config, env, clean, signal, ...more }
      const ready = await prepareWorkspace(ledger, request)
      return { ...ready, output: await sh(script, ready.directory) }
    }
    async function run(script) {
      const ready = await work(script)
      const { warnings } = await collect(id)
      const { change } = readRow(ledger, id).details
      recordOutcome({ ...about, run: id, outcome: "done", reason: "", change }, env)
      const asEarlier = change && { run: id, change, base: change.base, tip: change.tip }
      return { ...ready, id, asEarlier, row: readRow(ledger, id), change, warnings: [...ready.warnings, ...warnings] }
    }
    return { id, about, start, work, run }
  }

  return {
    ...sandbox,
    ledger,
    sh,
    collect,
    submit,
    run: async (script, options) => (await submit(options)).run(script),
    /** Runs a script in a process of its own, with this package as `perks` and an open `ledger`. */
    inProcess(script) {
      const imports = `const perks = await import(${JSON.stringify(join(import.meta.dirname, "index.ts"))})
        const ledger = (await import("@agent-perks/ledger")).openLedger(process.env)`
      return sandbox.spawn([process.execPath, "-e", `${imports}\n${script}`], { cwd: import.meta.dirname })
    },
    /** All that is stored for workspaces, but for locks. */
    folders: () =>
      listFolder(workspacesFolder(env)).flatMap((name) =>
        name === "starts" ? listFolder(join(workspacesFolder(env), name)) : name === "locks" ? [] : name,
      ),
  }
}

/** Returns a function that makes a project, which lasts until the end of the test. */
export function useProjects() {
  const sandboxes = []
  afterEach(() => Promise.all(sandboxes.splice(0).map((sandbox) => sandbox.dispose())))
  return (files = {}) => createProject(sandboxes, files)
}
