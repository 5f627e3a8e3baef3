// A check's workspace gets a copy of the user's dependencies. A change that declares others needs those installed first.

import { existsSync } from "node:fs"
import { basename, join } from "node:path"
import { ancestors, type Git, shellArgv } from "@agent-perks/system"
import type { Shell } from "../clone.ts"
import type { Entry } from "../trees.ts"

const INSTALL_TIMEOUT_MS = 20 * 60_000

/** An environment that uv has made has no pip. */
const pip = (what: string): string =>
  `test -n "$VIRTUAL_ENV" && { python -m pip install ${what} || uv pip install ${what}; }`

/** By lock file, and then by manifest. Go, Cargo, Maven and Gradle fetch what they need by themselves. */
const INSTALLERS: [file: string, command: string][] = [
  ["pnpm-lock.yaml", "pnpm install --no-frozen-lockfile"],
  ["yarn.lock", "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"],
  ["bun.lock", "bun install"],
  ["bun.lockb", "bun install"],
  ["package-lock.json", "npm install --no-audit --no-fund"],
  ["uv.lock", "uv sync --inexact"],
  ["poetry.lock", "poetry install"],
  ["package.json", "npm install --no-audit --no-fund"],
  ["requirements.txt", pip("-r requirements.txt")],
  ["pyproject.toml", pip("-e .")],
]

const ecosystemOf = (file: string): string => (/^(uv|poetry|requirements|pyproject)\./.test(file) ? "python" : "js")

/** The parts of a manifest that name dependencies. A lock file names nothing else. */
const DEPENDENCIES: Record<string, RegExp> = {
  "package.json": /"\w*[dD]ependencies"\s*:\s*\{[^}]*\}/g,
  "pyproject.toml": /^\s*(dependencies\s*=\s*\[[^\]]*\]|\[[\w.-]*(dependencies|dependency-groups)\](\n(?!\[).*)*)/gm,
}

/** The files among `entries` that declare other dependencies than before. */
export async function changedDependencies(git: Git, entries: Entry[]): Promise<string[]> {
  const changed: string[] = []
  for (const { path, before, after } of entries) {
    if (!after || !INSTALLERS.some(([file]) => file === basename(path))) continue
    const pattern = DEPENDENCIES[basename(path)]
    const declared = async (blob?: string): Promise<string> =>
      (pattern && blob ? (await git(["cat-file", "blob", blob])).match(pattern)?.join() : blob) ?? ""
    if ((await declared(before?.blob)) !== (await declared(after.blob))) changed.push(path)
  }
  return changed
}

interface Step {
  cwd: string
  command: string
}

/** The ways to install what the file at `path` declares, in the order in which to try them. */
function waysFor(tree: string, path: string, changed: string[]): Step[] {
  const [name, folders] = [basename(path), ancestors(join(tree, path, ".."), tree).toReversed()]
  const found = INSTALLERS.filter(([file]) => ecosystemOf(file) === ecosystemOf(name)).flatMap(([file, command]) =>
    folders.flatMap((cwd) => (existsSync(join(cwd, file)) ? { file, cwd, command } : [])),
  )
  // A project that has moved to another tool often still has the old lock file. The one in use is the one that has changed.
  const locks = found.filter(({ file }) => file.includes("lock"))
  const [locked] = [
    ...locks.filter(({ file, cwd }) => changed.some((other) => join(tree, other) === join(cwd, file))),
    ...locks,
  ]
  if (ecosystemOf(name) === "js") return locked ? [locked] : found.slice(0, 1)
  // Many people install a Python project with pip although it has the lock file of another tool, which they may not even have.
  const own = found.find(({ file }) => file === name)
  return [name === "requirements.txt" ? undefined : locked, own].flatMap((step) => step ?? [])
}

/** Installs for each of the `changed` files in the clone `tree`, and returns what a failed install has printed. */
export async function install({ run }: Shell, tree: string, changed: string[], signal: AbortSignal): Promise<string> {
  const succeeded = new Map<string, boolean>()
  let failures = ""
  for (const path of changed)
    for (const { cwd, command } of waysFor(tree, path, changed)) {
      const key = `${cwd} ${command}`
      if (!succeeded.has(key)) {
        const options = { cwd, signal, timeoutMs: INSTALL_TIMEOUT_MS, maxBytes: 1500, keep: "end" } as const
        const { exitCode, stdout, stderr } = await run(shellArgv(command), options)
        succeeded.set(key, exitCode === 0)
        if (exitCode !== 0) failures += `\nBefore that, \`${command}\` had failed:\n${stdout}${stderr}`
      }
      if (succeeded.get(key)) break
    }
  return failures
}
