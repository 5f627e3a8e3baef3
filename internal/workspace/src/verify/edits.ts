// What a change has done to the tests, and the commits on which that is tried out.

import { rmSync } from "node:fs"
import { basename, join, posix } from "node:path"
import { entriesOf, type Git, headOf } from "@agent-perks/system"
import { lockFile } from "../folder.ts"
import { changedEntries, commitTree, type Entry, isSubmodule } from "../trees.ts"
import type { Checker } from "./checker.ts"
import { type Kind, kindOf, MIXED_FILES, namedBy } from "./kinds.ts"

const SHOWN_CHARACTERS = 3000
const READ_BYTES = 8 * 2 ** 20
const SKIP =
  /\.(skip|only|todo|failing|fails|fixme)\b|\b(x(it|test|describe)|f(it|describe))\(|\b(skip|todo|only)\s*:|\b(skip|skipif|xfail|skipTest|importorskip|expectedFailure)\b\s*(\(|$)|\.Skip(f|Now)?\(|#\[ignore|@(Disabled|Ignore)\b|\/\/go:build/
const ASSERTION = /\b(assert\w*|expect\w*|should\w*|require\.\w+|t\.(?!Run|Helper|Parallel|Log|test)\w+|raises)\b/g
const COMMENT = /^[+-]\s*(\/\/(?!go:)|#(?!\[)|\*|\/\*)/
/** This is a syntax error in every language. */
const BROKEN_TEST = ") Perks has broken this test on purpose, to see the check fail. (\n"

export interface Edits {
  /** Test files that are new, and ones that were changed or deleted. */
  added: string[]
  edited: string[]
  /** The other files that can decide what the check does. */
  runner: string[]
  /** Whether a test or a runner's file that the user had is changed. */
  changesExisting: boolean
  /** The changed lines of the user's tests and runner files. */
  lines: string
  /** How many more lines skip a test, and how many fewer assertions there are. */
  skips: number
  lostAssertions: number
  /** The new code, with the user's tests and runner settings. */
  ownTests(): Promise<string>
  /** The old code, with the agent's tests. */
  oldCode(): Promise<string>
  /** A commit with each of its tests broken, unless it has none. */
  brokenTests(commit: string): Promise<string | undefined>
}

type Replacement = [path: string, content: Entry["after"]]

/** A commit on top of `commit` in which some files are replaced. */
async function withFiles({ git, request }: Checker, commit: string, files: Replacement[]): Promise<string> {
  if (files.length === 0) return commit
  const env = { GIT_INDEX_FILE: join(lockFile(request.env, ""), "..", `index-${crypto.randomUUID()}`) }
  const none = { mode: "0", blob: "0".repeat(commit.length) }
  const stdin = files.map(([path, { mode, blob } = none]) => `${mode} ${blob}\t${path}\0`).join("")
  try {
    await git(["read-tree", commit], { env })
    await git(["update-index", "--add", "--replace", "-z", "--index-info"], { env, stdin })
    return await commitTree(git, await git(["write-tree", "--missing-ok"], { env }), commit, "For a check")
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true })
  }
}

const storeBlob = (git: Git, stdin: string): Promise<string> => git(["hash-object", "-w", "--stdin"], { stdin })

/** The user's version of a file, but with the dependencies that the new code needs. */
async function ownVersion(git: Git, { path, before, after }: Entry): Promise<Replacement> {
  const merge = MIXED_FILES[basename(path)]
  if (!merge || !before || !after) return [path, before]
  const [old = "", now = ""] = await Promise.all([before, after].map(({ blob }) => git(["cat-file", "blob", blob])))
  try {
    const merged = merge(old.replace(/^\uFEFF/, ""), now.replace(/^\uFEFF/, ""))
    return [path, now.endsWith(merged) ? after : { mode: after.mode, blob: await storeBlob(git, merged) }]
  } catch {
    // One of the two is not JSON.
    return [path, before]
  }
}

/** The commands that a check may run: itself, and the scripts of the project's `package.json`. */
async function commandsOf({ git, request }: Checker, base: string): Promise<string[]> {
  const manifest = await git(["show", `${base}:${posix.join(request.start.prefix, "package.json")}`], { accept: [128] })
  const usesScripts = /\b(npm|pnpm|yarn|bun run)\b/.test(request.command)
  return [request.command, usesScripts ? (/"scripts"\s*:\s*\{("(\\.|[^"\\])*"|[^"}])*/.exec(manifest)?.[0] ?? "") : ""]
}

async function diffLines(git: Git, base: string, tip: string, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return []
  const flags = ["-r", "--patch", "--unified=0", "--find-renames", "--no-ext-diff"]
  const places = paths.slice(0, 2000).map((path) => `:(top,literal)${path}`)
  const patch = await git(["diff-tree", ...flags, base, tip, "--", ...places], { firstBytes: READ_BYTES })
  return patch.split("\n").filter((line) => /^[+-]/.test(line))
}

/** How many more times `pattern` stands in the added lines than in the removed ones. */
const gained = (lines: string[], pattern: RegExp): number =>
  lines
    .filter((line) => !COMMENT.test(line) && !/^(\+\+\+|---) /.test(line))
    .reduce((sum, line) => sum + (line.match(pattern) ? (line.startsWith("+") ? 1 : -1) : 0), 0)

export async function readEdits(checker: Checker, base: string, tip: string): Promise<Edits> {
  const { git, request } = checker
  const named = namedBy(await commandsOf(checker, base))
  const kind = (path: string, isNew = false): Kind =>
    kindOf(posix.relative(request.start.prefix, path).replace(/^(\.\.\/)+/, ""), named, isNew)
  const entries = (await changedEntries(git, base, tip)).filter((entry) => !isSubmodule(entry))
  const { test = [], runner = [], manifest = [] } = Object.groupBy(entries, ({ path, before }) => kind(path, !before))
  const own = await Promise.all([...test, ...runner].map((entry) => ownVersion(git, entry)))
  const putBack = [...test, ...runner].filter(({ after }, index) => own[index]?.[1] !== after)
  const existing = putBack.filter(({ before }) => before)
  const pathsOf = (some: Entry[]): string[] => some.map(({ path }) => path)
  const [ofTests, ofExisting] = await Promise.all([
    diffLines(git, base, tip, pathsOf(test)),
    diffLines(git, base, tip, pathsOf(existing)),
  ])
  return {
    added: pathsOf(test.filter(({ before }) => !before)),
    edited: pathsOf(test.filter(({ before }) => before)),
    runner: pathsOf([...runner, ...manifest]),
    changesExisting: existing.length > 0,
    lines: headOf(ofExisting.filter((line) => !line.startsWith("+++ ")).join("\n"), SHOWN_CHARACTERS),
    skips: gained(ofTests, SKIP),
    lostAssertions: -gained(ofTests, ASSERTION),
    ownTests: () => withFiles(checker, tip, putBack.length > 0 ? own : []),
    oldCode: () =>
      withFiles(
        checker,
        base,
        [...test, ...runner].map(({ path, after }) => [path, after]),
      ),
    async brokenTests(commit) {
      const files = entriesOf(await git(["ls-tree", "-r", "-z", "--name-only", commit]))
      // A runner's own settings stay whole, or their errors would be taken for a failing test.
      const tests = files.filter(
        (path) => kind(path) === "test" && !/conftest\.py$|\.(json|toml|ini|ya?ml)$/.test(path),
      )
      if (tests.length === 0) return undefined
      const broken = { mode: "100755", blob: await storeBlob(git, BROKEN_TEST) }
      return withFiles(
        checker,
        commit,
        tests.map((path) => [path, broken]),
      )
    },
  }
}
