// Says what was refused: to the model, so that it stops trying, and to the user, with the setting that would allow it.

import { existsSync } from "node:fs"
import { dirname, isAbsolute, resolve } from "node:path"
import { clip, type Env, isWithin, oneLine, realTarget } from "@agent-perks/system"
import { isThisMachine, mayReach } from "./hosts.ts"
import { mayWrite, type Policy, storeHiding } from "./policy.ts"

const add = (value: string | number, key: string): string =>
  `To allow it, add ${JSON.stringify(value)} to sandbox.${key}.`
const refused = (what: string, advice: string): string => `The sandbox refused ${oneLine(what, 300)}. ${advice}`

/** A model could take the advice about a setting as meant for itself, and would then try to edit the settings. */
export const forModel = (text: string): string =>
  /\bsandbox\.(allow|forward)_/.test(text)
    ? `${text}\nOnly the user can change the sandbox's settings. Go on without this if you can; otherwise say what you need.`
    : text

export function hostDenial({ settings }: Policy, host: string, port: number): string {
  if (isThisMachine(host)) return refused(`a connection to this machine's port ${port}`, add(port, "forward_ports"))
  const entry = port === 80 || port === 443 ? host : `${host}:${port}`
  const value = JSON.stringify([...settings.allow_hosts, clip(entry, 260)])
  return refused(`a connection to ${entry}`, `To allow it, set sandbox.allow_hosts to ${value}.`)
}

export const readDenial = (store: string): string => refused(`reading ${store}`, add(store, "allow_read"))

export function writeDenial({ temp, home, checkout }: Policy, path: string): string {
  // A setting that opened the checkout would undo the point of the clone.
  if (checkout && isWithin(path, checkout))
    return refused(`writing ${path}`, "That is in the user's own checkout, and a run changes only its clone.")
  // Opening the whole home folder for one file would be poor advice.
  const folder = existsSync(path) || isWithin(home, dirname(path)) ? path : dirname(path)
  const instead =
    !isWithin(path, home) && /^(\/private)?(\/var)?\/tmp\//.test(path)
      ? ` Temporary files belong in $TMPDIR, which is ${temp}.`
      : ""
  return refused(`writing ${path}`, add(clip(folder, 300), "allow_write") + instead)
}

export const protectedDenial = (path: string, more = ""): string =>
  refused(
    `a change to ${path}`,
    `It decides what runs later or which guards are on, so no setting lets a command change it.${more}`,
  )

const WRITE_ERROR = /read-only file system|EROFS|device or resource busy|operation not permitted/i
const READ_ERROR = /no such file|ENOENT|permission denied|EACCES|not permitted/i
const CONNECT_ERROR = /ECONNREFUSED|connection refused|failed to connect|couldn't connect|unable to connect/i

/** The words of a line that may be paths: what is quoted, what stands between colons, and what starts at the root. */
function pathsIn(line: string): string[] {
  const quoted = [...line.matchAll(/['"‘`]([^'"’`]+)['"’`]/g)].map(([, path = ""]) => path)
  const fields = line
    .split(": ")
    .slice(1, -1)
    .map((field) => field.replace(/^.*? (?=[./])/, ""))
  return quoted.length > 0 ? quoted : fields.filter((field) => !/^(line )?\d+$/.test(field))
}

export interface Finished {
  command: string
  output: string
  cwd: string
  env: Env
  /** The protected files and folders. */
  frozen: string[]
}

function real(path: string, cwd: string): string {
  try {
    return realTarget(resolve(cwd, path))
  } catch {
    return resolve(cwd, path)
  }
}

/** The system does not say what it has refused a command, so this reads it from the command and its errors. It is only advice. */
export function explain(policy: Policy, { command, output, cwd, env, frozen }: Finished): string[] {
  const lines = output
    .slice(-20_000)
    .split("\n")
    .map((line) => line.slice(0, 1000))
  const pathsAfter = (error: RegExp): string[] =>
    lines
      .filter((line) => error.test(line))
      .slice(0, 20)
      .flatMap(pathsIn)
      .map((path) => real(path, cwd))

  const writes = pathsAfter(WRITE_ERROR).flatMap((path) => {
    if (frozen.some((folder) => isWithin(path, folder))) return protectedDenial(path)
    return mayWrite(policy, path) || storeHiding(policy, path) ? [] : writeDenial(policy, path)
  })
  const named = (command.slice(0, 20_000).match(/[^\s'"=;|&<>()]+/g) ?? [])
    .map((word) => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => policy.home))
    .filter(isAbsolute)
    .slice(0, 50)
    .map((path) => real(path, cwd))
  const reads = [...named, ...pathsAfter(READ_ERROR)].flatMap((path) => {
    const store = storeHiding(policy, path)
    return store && existsSync(store) ? readDenial(store) : []
  })
  const variables = [...command.matchAll(/(?:\$\{?|\benv\.|printenv )(\w+)/g)].flatMap(([, name = ""]) =>
    env[name] && policy.isSecret(name, env[name]) ? refused(`the variable ${name}`, add(name, "allow_env")) : [],
  )
  const failed = lines.filter((line) => CONNECT_ERROR.test(line)).join("\n")
  const ports = [...failed.matchAll(/(?:localhost|127\.0\.0\.1)"?(?::|,? port )(\d+)/g)].flatMap(([, port]) =>
    mayReach(policy.settings, "localhost", Number(port))
      ? []
      : `Nothing listens on port ${port} inside the sandbox. If the server runs outside it, add ${port} to sandbox.forward_ports.`,
  )
  return [...new Set([...writes, ...reads, ...variables, ...ports])].slice(0, 5)
}
