// Package managers also keep settings beside their programs and in /etc, where `npm config set --global` puts a token. Commands
// see those folders, so on Linux each such file is covered by a copy without its credentials.

import { existsSync } from "node:fs"
import { basename, delimiter, dirname, isAbsolute, join } from "node:path"
import { readText } from "@agent-perks/config"
import { type Env, realTarget } from "@agent-perks/system"
import { entriesIn } from "./own-folders.ts"
import { type Rule, ruleAt } from "./rules.ts"
import { withoutCredentials } from "./user-settings.ts"

const IN_ETC =
  "npmrc pip.conf xdg/pip/pip.conf uv/uv.toml conda/.condarc conda/condarc gemrc maven/settings.xml gitconfig"
const IN_INSTALLATION = "etc/npmrc pip.conf .condarc conf/settings.xml"

/** The installations on the PATH, and the other versions that a manager such as nvm keeps beside one. */
function installationsOn(path = ""): string[] {
  return path
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && existsSync(folder))
    .map((folder) => dirname(realTarget(folder)))
    .flatMap((prefix) => (/^v?\d+\./.test(basename(prefix)) ? entriesIn(dirname(prefix)) : prefix))
}

function textOf(file: string): string | undefined {
  try {
    return readText(file, true)
  } catch {
    // A file that only root may read is safe from commands as it is.
    return undefined
  }
}

/** The copies, by the real path of each file that these rules would show read-only. */
export function installedSettings(rules: Rule[], env: Env): Record<string, string> {
  const shown = rules.flatMap(({ path, access }) => (access === "read" ? path : []))
  const files = [...new Set([...shown, ...installationsOn(env.PATH)])]
    .flatMap((prefix) => IN_INSTALLATION.split(" ").map((name) => join(prefix, name)))
    .concat(IN_ETC.split(" ").map((name) => join("/etc", name)))
    .filter((file) => existsSync(file))
  return Object.fromEntries(
    files.flatMap((file) => {
      const real = realTarget(file)
      const { path, access } = ruleAt(rules, real)
      // A file with a rule of its own is one that the user has named in `allow_read`.
      const text = access === "read" && path !== real ? textOf(real) : undefined
      return text === undefined ? [] : [[real, withoutCredentials(basename(file), text)]]
    }),
  )
}
