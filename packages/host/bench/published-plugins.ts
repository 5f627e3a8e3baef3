// Compares published plugins for OpenCode 1, loaded by OpenCode 1 itself and by the hub on OpenCode 2:
//   bun packages/host/bench/published-plugins.ts <OpenCode 1> <OpenCode 2> [part of a plugin's name...]

import { join, resolve } from "node:path"
import { columns } from "@agent-perks/system"
import { CASES } from "./published/cases.ts"
import { installPublished, onLoopbackOnly } from "./published/isolate.ts"
import type { Aspect, Result } from "./published/observe.ts"

const ASPECTS: Aspect[] = ["tools", "prompt", "rest", "commands", "agents", "use"]
const [first, second, ...filters] = process.argv.slice(2)
if (!first || !second) throw new Error("Give the paths of OpenCode 1 and OpenCode 2")
const names = Object.keys(CASES).filter((name) => filters.length === 0 || filters.some((part) => name.includes(part)))

const dependencies = Object.fromEntries(Object.entries(CASES).map(([name, { version }]) => [name, version]))
const installed = await installPublished("published-plugins", dependencies)

async function observeIn(binary: string): Promise<Map<string, Result>> {
  const command = [process.execPath, join(import.meta.dirname, "published/observe.ts"), installed, ...names]
  const lines = await Bun.$`${onLoopbackOnly(command)}`
    .env({ ...process.env, PERKS_TEST_OPENCODE: resolve(binary) })
    .text()
  return new Map(
    lines
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  )
}

const [before, after] = await Promise.all([observeIn(first), observeIn(second)])
await Bun.write(join(installed, "seen.json"), JSON.stringify([before, after].map(Object.fromEntries), null, 2))

const rows = names.map((name) => [
  `${name} ${CASES[name]?.version}`,
  ...ASPECTS.map((aspect) => {
    const [one, two] = [before.get(name), after.get(name)]
    const added = one?.added[aspect] ?? []
    const lost = added.filter((line) => !two?.all[aspect]?.includes(line))
    const gained = (two?.added[aspect] ?? []).filter((line) => !one?.all[aspect]?.includes(line))
    if (added.some((line) => /^"?failed: /.test(line))) return "failed on 1"
    if (lost.length + gained.length === 0) return added.length === 0 ? "none" : `same (${added.length})`
    return `${added.length - lost.length} of ${added.length}, ${gained.length} other`
  }),
])
console.log(columns([["Plugin", ...ASPECTS], ...rows]))
console.log(`\nAll that was seen is in ${join(installed, "seen.json")}`)
