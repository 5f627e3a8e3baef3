import { createRequire } from "node:module"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { builtinWithRole, type Declaration, howToGoWithout, type PerksConfig } from "@agent-perks/config"
import { messageOf } from "@agent-perks/system"

/** Imports a subpath of the builtin that has a role, for a process that has loaded no plugins. */
export function importPart<Part>({ listings }: PerksConfig, role: Declaration["role"], subpath: string): Promise<Part> {
  const { perk, module } = builtinWithRole(role)
  return import(`${module}/${subpath}`)
    .catch((error) => {
      // A package that OpenCode's config lists by its folder need not be installed beside this code.
      const listed = listings.findLast(({ name }) => name === module)
      if (listed?.kind !== "path") throw error
      const file = createRequire(join(listed.path, "package.json")).resolve(`${module}/${subpath}`)
      return import(pathToFileURL(file).href)
    })
    .catch((error) => {
      const problem = `The perk ${perk} is on, but ${module} is not installed beside this program`
      throw new Error(`${problem} (${messageOf(error)}). ${howToGoWithout(perk)}`)
    })
}
