// The user's settings for package managers and git hold inside, as copies without their credentials. If they were only hidden, npm
// would ask the public registry for a company's private names, and would install whatever a stranger has published under them.

import { basename, join } from "node:path"
import { readText } from "@agent-perks/config"
import { configEntry, type Env, entriesOf, gitIn } from "@agent-perks/system"
import { namesRegistry, withoutLogins } from "./addresses.ts"
import { isSecretName } from "./credentials.ts"
import { isOpenToAll } from "./hosts.ts"
import { userPath } from "./toolchains.ts"

const FILES =
  `.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/.bunfig.toml .config/pnpm/rc .config/pnpm/config.yaml .config/pip/pip.conf
  .pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .condarc .cargo/config.toml .cargo/config .config/go/env .gemrc
  .config/mise/config.toml .m2/settings.xml .gradle/gradle.properties Library/Preferences/pnpm/rc Library/Preferences/pnpm/config.yaml`
    .split(/\s+/)
    .concat(["pip/pip.conf", "pypoetry/config.toml", "go/env"].map((name) => `Library/Application Support/${name}`))

/** Each of these variables names another place for one of the files. Inside, it names the copy. */
export const NAMING_FILES: Record<string, string> = {
  NPM_CONFIG_USERCONFIG: ".npmrc",
  npm_config_userconfig: ".npmrc",
  PIP_CONFIG_FILE: ".config/pip/pip.conf",
  GIT_CONFIG_GLOBAL: ".gitconfig",
}

/** The sandbox's proxy is the only way out, so the user's own is left out too. */
function isWithheld(key: string): boolean {
  const name = key.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/[-.]/g, "_")
  return isSecretName(name) || /(^|_)(otp|username|extraheader)$|^(https?_)?proxy(_servers)?$/i.test(name)
}

const INLINE_PAIR = /(?<=[^$][{,])\s*["']?([\w-]+)["']?\s*[=:]\s*("(?:\\.|[^"\\])*"|'[^']*'|[^,}]*)\s*,?/g
const depthOf = (line = ""): number => line.search(/\S/)

/** For INI, TOML and YAML. Comments go too, since old tokens are kept in them. */
function linesWithoutCredentials(text: string): string {
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*([#;]|$)/.test(line))
  const kept: string[] = []
  for (let line = lines.shift(); line !== undefined; line = lines.shift()) {
    const [, key = "", value = ""] = /^\s*(?:- )?(\S+?)(?:\s*=|:(?=\s|$)|\s|$)\s*(.*)$/.exec(line) ?? []
    // A scope may have any name, such as `monkey`. Its value is an address or a table.
    const isScope = /^(["']?https?:\/\/|\{)/.test(value) || (!value && /^\s+\S+:(\s|$)/.test(lines[0] ?? ""))
    const name = key.replace(/["']/g, "").split(":").at(-1) as string
    if (key.startsWith("[") || !isWithheld(name) || (isScope && !/proxy/i.test(name))) {
      kept.push(line.replace(INLINE_PAIR, (pair, inner) => (isWithheld(inner) ? "" : pair)).replace(/,\s*\}/g, " }"))
      continue
    }
    const quotes = /^("""|''')(?!.*\1)/.exec(value)?.[1]
    if (quotes) lines.splice(0, lines.findIndex((next) => next.includes(quotes)) + 1 || lines.length)
    while (depthOf(lines[0]) > depthOf(line)) lines.shift()
  }
  // Yarn refuses a key under which nothing is left.
  for (let at = kept.length - 1; at >= 0; at--)
    if (kept[at]?.endsWith(":") && depthOf(kept[at + 1]) <= depthOf(kept[at]) && !/^\s*- /.test(kept[at + 1] ?? ""))
      kept.splice(at, 1)
  return kept.map((line) => `${line.replace(/\s+#[^"']*$/, "")}\n`).join("")
}

export function withoutCredentials(name: string, text: string): string {
  // Builds keep passwords of their own in Gradle's file, under any name.
  if (name === "gradle.properties")
    return withoutLogins(linesWithoutCredentials(text.match(/^org\.gradle\..*[^\\\n]$/gm)?.join("\n") ?? ""))
  if (name !== "settings.xml") return withoutLogins(linesWithoutCredentials(text))
  return withoutLogins(text)
    .replace(/<!--.*?-->|<(servers|proxies)>.*?<\/\1>/gs, "")
    .replace(/<([\w.-]+)>(<!\[CDATA\[.*?\]\]>|[^<]*)<\/\1>/gs, (element, tag) => (isWithheld(tag) ? "" : element))
}

/** The copies for package managers, by their place in the home folder. */
export function registrySettings(home: string, env: Env): Record<string, string> {
  return Object.fromEntries(
    FILES.flatMap((name) => {
      const named = Object.entries(NAMING_FILES).flatMap(([variable, file]) => (file === name && env[variable]) || [])
      const text = readText(named[0] ?? userPath(name, home, env), true)
      return text === undefined ? [] : [[name, withoutCredentials(basename(name), text)]]
    }),
  )
}

/** The registries that these copies and variables name, as `host:port`. A forge is left out, since the agent could push to it. */
export function registryHosts(copies: Record<string, string>, env: Env): string[] {
  const values = Object.entries(env).flatMap(([name, value = ""]) => (namesRegistry(name) ? value : []))
  const texts = Object.values(copies).map((text) => text.replace(/<settings[^>]*>|^init[-.].*/gm, ""))
  const urls = [...values, ...texts].flatMap((text) => text.match(/https?:\/\/[^\s"'<,|]+/g) ?? [])
  return urls.flatMap((text) => {
    const url = URL.parse(text)
    return url && !isOpenToAll(url.hostname)
      ? `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`
      : []
  })
}

/** The files of certificates that the copies name. */
export const certificatesIn = (copies: Record<string, string>): string[] =>
  Object.values(copies).flatMap((text) =>
    [...text.matchAll(/^\s*(?:cafile|cert|cainfo|httpsCaFilePath|ssl_verify)\s*[=: ]\s*"?(\/[^"\n]+)/gm)].map(
      ([, path = ""]) => path,
    ),
  )

/** The variables that the project's own settings for npm and Yarn name. pnpm and Yarn refuse a file that names one which is not set. */
export const variablesInProjectSettings = (root: string): string[] =>
  [".npmrc", ".yarnrc.yml"].flatMap((name) =>
    [...(readText(join(root, name), true) ?? "").matchAll(/\$\{(\w+)/g)].map(([, variable = ""]) => variable),
  )

/** The user's settings for git as they hold in `directory`, with all that they include, as one file. */
export async function gitSettings(directory: string, env: Env): Promise<string> {
  const entries = entriesOf(await gitIn(directory, env)(["config", "--list", "--show-scope", "-z"]).catch(() => ""))
  return entries
    .filter((_, index) => index % 2 === 1 && entries[index - 1] === "global")
    .flatMap((entry) => {
      const [key = ""] = entry.split("\n", 1)
      const isLeftOut =
        /^(credential|include|includeif|sendemail)\./.test(key) || isWithheld(key.split(".").at(-1) as string)
      return isLeftOut || withoutLogins(entry) !== entry ? [] : configEntry(entry)
    })
    .join("")
}
