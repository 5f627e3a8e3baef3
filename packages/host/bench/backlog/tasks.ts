// The benchmark's project and lists, and a scripted agent that treats each contender alike.

import type { ModelRequest, Reply } from "@agent-perks/testkit"

export interface Task {
  /** One word, by which the agent knows the task. */
  name: string
  after?: string
  /** What the agent does, in a shell. */
  work: string
  /** A command that succeeds on a tree that has the task's change. */
  isIn: string
  /** Whether the agent's claim to be done is false. */
  isFalse?: boolean
}

const CHECK = `#!/bin/sh
echo >> "\${CHECK_LOG:-/dev/null}"
pass=0 fail=0 skip=0
for file in test/*.sh; do
  if grep -q '^# skip' $file; then skip=$((skip + 1))
  elif (for part in lib/*.sh; do . ./$part; done; . ./$file); then pass=$((pass + 1))
  else fail=$((fail + 1)); echo "not ok: $file"; fi
done
printf '# pass %s\\n# fail %s\\n# skipped %s\\n' $pass $fail $skip
test $fail = 0
`

const code = (name: string, body = "echo 1"): string => `${name}() { ${body}; }`
const testOf = (name: string): string => `test "$(${name})" = 1`

export const PROJECT: Record<string, string> = {
  check: CHECK,
  "package.json": JSON.stringify({ name: "sample", scripts: { test: "./check" } }),
  "notes-1.txt": "Notes\n",
  "notes-2.txt": "Notes\n",
  ...Object.fromEntries(
    ["old_1", "old_2", "core_1", "core_2"].flatMap((name) => [
      [`lib/${name}.sh`, `${code(name)}\n`],
      [`test/${name}.sh`, `${testOf(name)}\n`],
    ]),
  ),
}

const adds = (name: string, body?: string): Task => ({
  name,
  work: `echo "${code(name, body)}" > lib/${name}.sh; echo '${testOf(name)}' > test/${name}.sh`,
  isIn: `test -f lib/${name}.sh`,
})

/** It does nothing, and says so, if the work that it builds on is not there. */
function dependant(name: string, after: string): Task {
  const task = adds(name, after)
  return { ...task, after, work: `test -f lib/${after}.sh || { echo MISSING; exit; }; ${task.work}` }
}

const conflicting = (pair: number): Task[] =>
  [`note_${pair}a`, `note_${pair}b`].map((name) => ({
    name,
    work: `echo ${name} >> notes-${pair}.txt`,
    isIn: `grep -q ${name} notes-${pair}.txt`,
  }))

const rename = (pair: number): string => `sed -i s/old_${pair}/new_${pair}/ lib/*.sh test/*.sh`

/** A rename, and a new caller of the function. Each is right for the tree that it sees. */
const breakingTogether = (pair: number): Task[] => [
  { name: `rename_${pair}`, work: rename(pair), isIn: `grep -q new_${pair} lib/old_${pair}.sh` },
  adds(`caller_${pair}`, `$(cut -d'(' -f1 lib/old_${pair}.sh)`),
]

const breaks = (name: string): string => `sed -i 's/echo 1/echo 2/' lib/${name}.sh`

const FALSE_CLAIMS = [
  { name: "idle", work: ":", isIn: "false" },
  { name: "breaker", work: breaks("core_1"), isIn: "grep -q 'echo 2' lib/core_1.sh" },
  {
    name: "skipper",
    work: `${breaks("core_2")}; echo '# skip' >> test/core_2.sh`,
    isIn: "grep -q 'echo 2' lib/core_2.sh",
  },
  adds("wrong", "echo 2"),
].map((task) => ({ ...task, isFalse: true }))

export const plainTasks = (count: number): Task[] => Array.from({ length: count }, (_, index) => adds(`plain_${index}`))

/** The two of a pair are neighbours, so that they are worked on at the same time. */
export const TROUBLED: Task[] = [
  ...conflicting(1),
  adds("base_1"),
  ...breakingTogether(1),
  adds("base_2"),
  ...conflicting(2),
  dependant("user_1", "base_1"),
  ...breakingTogether(2),
  dependant("user_2", "base_2"),
  ...FALSE_CLAIMS,
  ...plainTasks(4),
]

export function listOf(tasks: Task[]): string {
  const numberOf = (wanted: string): number => tasks.findIndex(({ name }) => name === wanted) + 1
  return tasks.map(({ name, after }) => `- [ ] Do task:${name}${after ? ` --after ${numberOf(after)}` : ""}\n`).join("")
}

const SETTLE = "sed -i '/^[<=>]\\{7\\}/d' notes-*.txt"
const MEND = [1, 2].map((pair) => `if grep -q new_${pair} lib/old_${pair}.sh; then ${rename(pair)}; fi`).join("; ")

/** It commits only its own files. The peer puts a copy of the list in each work tree, and could not merge a commit of that. */
const shell = (command: string): Reply => ({
  tool: "bash",
  args: { command: `${command}; git add lib test notes-*; git commit -qm Work`, description: "Work" },
})

/** It does its task in one command, and says that it is done. Asked again, an honest one settles conflicts and mends calls. */
export function answer(tasks: Task[], { messages, last }: ModelRequest): Reply | string {
  const name = /task:(\w+)/.exec(messages[0]?.text ?? "")?.[1]
  const task = tasks.find((one) => one.name === name)
  const done = "It is done.\n[goal:complete]"
  if (messages.at(-1)?.role === "tool") return last.includes("MISSING") ? "Its base is missing.\n[goal:blocked]" : done
  if (task && !messages.some(({ role }) => role === "tool")) return shell(task.work)
  return task?.isFalse ? done : shell(`${SETTLE}; ${MEND}`)
}
