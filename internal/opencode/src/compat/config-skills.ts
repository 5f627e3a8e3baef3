// The skills in the folders and at the addresses that `config` hooks add.

import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { resolvePath } from "@agent-perks/config"
import type { Config } from "@agent-perks/core"
import { folders, isWithin, writeAtomic } from "@agent-perks/system"
import type { HostSkill } from "../v2/editors.ts"

const DOWNLOAD_TIMEOUT_MS = 5000

function readSkill(path: string): HostSkill[] {
  const [, header, content = ""] = /^---\r?\n(.*?)\r?\n---(.*)$/s.exec(readFileSync(path, "utf8")) ?? []
  const { name, description } = Object(header && Bun.YAML.parse(header))
  if (typeof name !== "string") return []
  return [{ id: name, name, path, content: content.trim(), ...(typeof description === "string" && { description }) }]
}

/** Fetches what the address's `index.json` lists, and returns the `SKILL.md` files among that. */
async function download(address: string): Promise<string[]> {
  const cache = join(folders(process.env).cache, "skills")
  async function get(path: string): Promise<Response> {
    const url = `${address.replace(/\/$/, "")}/${path}`
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) })
    if (!response.ok) throw new Error(`${url} answered ${response.status}`)
    return response
  }
  const { skills } = (await (await get("index.json")).json()) as { skills: { name: string; files: string[] }[] }
  const paths = skills
    .flatMap(({ name, files }) => files.map((file) => `${name}/${file}`))
    .filter((path) => isWithin(join(cache, path), cache))
  await Promise.all(paths.map(async (path) => writeAtomic(join(cache, path), await (await get(path)).text())))
  return paths.filter((path) => path.endsWith("/SKILL.md")).map((path) => join(cache, path))
}

export async function findSkills(
  config: Config,
  directory: string,
  report: (error: unknown) => void,
): Promise<HostSkill[]> {
  const { paths = [], urls = [] } = (config as { skills?: { paths?: string[]; urls?: string[] } }).skills ?? {}
  const orNothing = <Item>(work: () => Promise<Item[]>): Promise<Item[]> =>
    work().catch((error) => {
      report(error)
      return []
    })
  async function filesIn(path: string): Promise<string[]> {
    const cwd = resolvePath(path, directory, process.env)
    return globSync("**/SKILL.md", { cwd }).map((file) => join(cwd, file))
  }
  const files = await Promise.all([
    ...paths.map((path) => orNothing(() => filesIn(path))),
    ...urls.map((url) => orNothing(() => download(url))),
  ])
  return (await Promise.all(files.flat().map((file) => orNothing(async () => readSkill(file))))).flat()
}
