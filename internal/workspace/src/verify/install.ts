// A check's workspace gets a copy of the user's dependencies. A change that declares others needs those installed first.

import { existsSync } from "node:fs"
import { basename, join } from "node:path"
import { ancestors, type Git, shellArgv } from "@agent-perks/system"
import type { Shell } from "../clone.ts"
import type { Entry } from "../trees.ts"

const INSTALL_TIMEOUT_MS = 20 * 60_000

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
  ["requirements.txt", 'test -n "$VIRTUAL_ENV" && python -m pip install -r requirements.txt'],
  ["pyproject.toml", 'test -n "$VIRTUAL_ENV" && python -m pip install -e .'],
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

/** Installs for each of the `changed` files in the clone `tree`, and returns what a failed install has printed. */
export async function install({ run }: Shell, tree: string, changed: string[], signal: AbortSignal): Promise<string> {
  const steps = new Map<string, { cwd: string; command: string }>()
  for (const path of changed) {
    const folders = ancestors(join(tree, path, ".."), tree).toReversed()
    const [step] = INSTALLERS.filter(([file]) => ecosystemOf(file) === ecosystemOf(basename(path))).flatMap(
      ([file, command]) => folders.flatMap((cwd) => (existsSync(join(cwd, file)) ? { cwd, command } : [])),
    )
    if (step) steps.set(`${step.cwd} ${step.command}`, step)
  }
  let failures = ""
  for (const { cwd, command } of steps.values()) {
    const options = { cwd, signal, timeoutMs: INSTALL_TIMEOUT_MS, maxBytes: 1500, keep: "end" } as const
    const { exitCode, stdout, stderr } = await run(shellArgv(command), options)
    if (exitCode !== 0) failures += `\nBefore that, \`${command}\` had failed:\n${stdout}${stderr}`
  }
  return failures
}
