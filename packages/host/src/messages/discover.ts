import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { resolvePath } from "@agent-perks/config"
import { type Env, messageOf } from "@agent-perks/system"

export interface Found {
  name: string
  file: string
}

export interface Discovery {
  home: string
  found: Found[]
  warnings: string[]
}

const ENTRIES = ["index.js", "index.ts"]

/** Lists the plugins in TinyAGI's home by the bytes of their names, which gives one order on every system. */
export function discoverPlugins(env: Env): Discovery {
  const home = resolvePath(env.TINYAGI_HOME || "~/.tinyagi", process.cwd(), env)
  const root = join(home, "plugins")
  const discovery: Discovery = { home, found: [], warnings: [] }

  function attempt(path: string, look: () => void): void {
    try {
      look()
    } catch (error) {
      const absent = path === root && (error as { code?: string }).code === "ENOENT"
      if (!absent) discovery.warnings.push(`Cannot load message plugins from ${path}: ${messageOf(error)}`)
    }
  }

  function inspect(name: string): void {
    const folder = join(root, name)
    if (!statSync(folder).isDirectory()) {
      if (/\.[cm]?[jt]s$/i.test(name)) throw new Error("a plugin is a folder. Move this file to <name>/index.js")
      return
    }
    const files = readdirSync(folder)
    const entry = ENTRIES.find((candidate) => files.includes(candidate))
    if (!entry) throw new Error(`it has no ${ENTRIES.join(" or ")}`)
    discovery.found.push({ name, file: join(folder, entry) })
  }

  attempt(root, () => {
    const names = readdirSync(root).filter((name) => !name.startsWith(".") && name !== "node_modules")
    for (const name of names.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))))
      attempt(join(root, name), () => inspect(name))
  })
  return discovery
}
