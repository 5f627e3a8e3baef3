// Says what was refused: to the model, so that it stops trying, and to the user, with the setting that would allow it.

import { existsSync, lstatSync } from "node:fs"
import { dirname, isAbsolute, join, relative, resolve } from "node:path"
import {
  ancestors,
  clip,
  type Env,
  isWithin,
  listFolder,
  oneLine,
  realTarget,
  replaceFolder,
} from "@agent-perks/system"
import { WITHHELD } from "./addresses.ts"
import { isOpenToAll, isThisMachine, mayReach } from "./hosts.ts"
import { inClone, mayWrite, ownPath, type Policy, storeHiding } from "./policy.ts"
import { ruleAt } from "./rules.ts"
import { isSocket } from "./sockets.ts"

const add = (value: string | number, key: string): string =>
  `To allow it, add ${JSON.stringify(value)} to sandbox.${key}.`
const refused = (what: string, advice: string): string => `The sandbox refused ${oneLine(what, 300)}. ${advice}`

/** A model could take the advice about a setting as meant for itself, and would then try to edit the settings. */
export const forModel = (text: string): string =>
  /\bsandbox\.(allow|forward|own)_/.test(text)
    ? `${text}\nOnly the user can change the sandbox's settings. Go on without this if you can; otherwise say what you need.`
    : text

export function hostDenial({ settings }: Policy, host: string, port: number): string {
  if (isThisMachine(host)) return refused(`a connection to this machine's port ${port}`, add(port, "forward_ports"))
  const entry = port === 80 || port === 443 ? host : `${host}:${port}`
  const value = JSON.stringify([...settings.allow_hosts, clip(entry, 260)])
  const caution = isOpenToAll(host)
    ? "Anybody can receive files there. It is safer to download the package once yourself, since commands see your caches. "
    : ""
  return refused(`a connection to ${entry}`, `${caution}To allow it, set sandbox.allow_hosts to ${value}.`)
}

export const readDenial = (store: string): string => refused(`reading ${store}`, add(store, "allow_read"))

const socketDenial = (path: string): string =>
  refused(
    `the socket ${path}`,
    "No setting opens a socket of the user's. If its server has a port too, add that to sandbox.forward_ports.",
  )

/** On Linux, commands see the clone at the checkout's path, and a model would take that path from their output. */
export const twoPathsNote = ({ root, checkout, platform }: Policy, output: string): string[] =>
  platform === "linux" && checkout && replaceFolder(output, checkout, root) !== output
    ? [`In this output, ${checkout} stands for your clone. Name its files by relative paths, or under ${root}.`]
    : []

export const checkoutDenial = (policy: Policy, path: string): string =>
  refused(path, `That is in the user's own checkout. Use ${inClone(policy, path)}, in the run's clone.`)

export function writeDenial(policy: Policy, path: string): string {
  const { temp, home, checkout, platform } = policy
  // A setting that opened the checkout would undo the point of the clone.
  if (checkout && isWithin(path, checkout)) return checkoutDenial(policy, path)
  if (platform === "darwin" && !isWithin(path, home) && /^\/private\/(tmp|var\/(tmp|folders))\//.test(path))
    return refused(`writing ${path}`, `Temporary files belong in $TMPDIR, which is ${temp}.`)
  // Only what exists can be opened, and opening the whole home folder for one file would be poor advice.
  const folder = ancestors(path).findLast(existsSync) as string
  if (!isWithin(home, folder)) return refused(`writing ${path}`, add(clip(folder, 300), "allow_write"))
  return refused(`writing ${path}`, `It does not exist, so create it first. ${add(clip(path, 300), "allow_write")}`)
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
  /** The sandbox's own home folder. */
  ownHome?: string
  /** What the system says that it has refused to let commands write, the latest first. */
  refusedWrites?: string[]
  /** Whether commands can make no Unix socket. */
  refusesSockets?: boolean
  /** A time before the command began. */
  since: number
}

function real(path: string, cwd: string): string {
  try {
    return realTarget(resolve(cwd, path))
  } catch {
    return resolve(cwd, path)
  }
}

/** A write in the sandbox's home folder succeeds, so nothing else would tell that the user's file is as it was. */
function strayWrites(policy: Policy, named: string[], { ownHome, since }: Finished): string[] {
  const inHome = ownHome ? listFolder(ownHome).filter((name) => !name.startsWith(".")) : []
  return [...named, ...inHome.map((name) => join(policy.home, name))]
    .filter((path) => isWithin(path, policy.home) && !Object.hasOwn(policy.copies, relative(policy.home, path)))
    .filter((path) => {
      const own = ownHome && storeHiding(policy, path) && join(ownHome, relative(policy.home, path))
      const found = own && existsSync(own) ? lstatSync(own) : undefined
      return found?.isFile() && found.mtimeMs >= since
    })
    .map((path) => `${writeDenial(policy, path)} The command has written a file of the sandbox's own in its place.`)
}

const LOGIN_ERROR = /\b(E401|ERR_PNPM_FETCH_40[13]|YN0041)\b/
const LOGIN_ADVICE = `The sandbox keeps the user's registry tokens from commands. Install the package outside it, or keep a read-only token in ~/.npmrc and add "~/.npmrc" to sandbox.allow_read.`

const ADDRESS_ADVICE = `The sandbox has put ${WITHHELD} for what looks like a token in a registry's address. Install the package outside it, or name the file with that address in sandbox.allow_read, or its variable in sandbox.allow_env.`

const SOCKET_ERROR =
  /(sock|listen|\.pipe)[\s\S]{0,500}(EPERM|not permitted)|(EPERM|not permitted).{0,200}(sock|listen|\.pipe)/i
const SOCKET_ADVICE = refused(
  "a Unix socket",
  "A socket that the user made in a folder which is shared with this work could otherwise be reached. To allow it, set sandbox.own_sockets to true.",
)

/** The system seldom says what it has refused a command, so this also reads it from the command and its errors. It is only advice. */
export function explain(policy: Policy, finished: Finished): string[] {
  const { command, output, cwd, env, frozen, ownHome, refusedWrites = [] } = finished
  const { checkout, platform, rules } = policy
  const outside = (given: string): string =>
    platform === "linux" ? inClone(policy, real(given, cwd)) : real(given, cwd)
  const isInOwnRoot = (path: string): boolean => ruleAt(rules, path).path === "/" && platform === "linux"
  const lines = output
    .slice(-20_000)
    .split("\n")
    .map((line) => line.slice(0, 1000))
  const pathsAfter = (error: RegExp): string[] =>
    lines
      .filter((line) => error.test(line))
      .slice(0, 20)
      .flatMap(pathsIn)
      .map(outside)

  // Many programs try to write a cache and go on without it, so the system's word counts only if the command complains.
  const logged = lines.some((line) => WRITE_ERROR.test(line)) ? refusedWrites : []
  const writes = [...logged, ...pathsAfter(WRITE_ERROR)].flatMap((path) => {
    if (frozen.some((folder) => isWithin(path, folder))) return protectedDenial(path)
    if (logged.includes(path) && !mayWrite(policy, path)) return writeDenial(policy, path)
    return mayWrite(policy, path) || (storeHiding(policy, path) && !isInOwnRoot(path)) ? [] : writeDenial(policy, path)
  })
  const named = (command.slice(0, 20_000).match(/[^\s'"=;|&<>()]+/g) ?? [])
    .map((word) => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => policy.home))
    .filter(isAbsolute)
    .slice(0, 50)
    .map(outside)
  const reads = [...named, ...pathsAfter(READ_ERROR)].flatMap((path) => {
    // A new file in a folder that is not mounted fails for want of that folder.
    const store = storeHiding(policy, isInOwnRoot(path) && !existsSync(path) ? dirname(path) : path)
    if (!store || store === "/" || !existsSync(store) || existsSync(ownPath(policy, ownHome, path) ?? "")) return []
    if (isSocket(path)) return socketDenial(path)
    return store === checkout ? checkoutDenial(policy, path) : readDenial(store)
  })
  const variables = [...command.matchAll(/(?:\$\{?|\benv\.|printenv )(\w+)/g)].flatMap(([, name = ""]) =>
    env[name] && policy.isSecret(name, env[name]) ? refused(`the variable ${name}`, add(name, "allow_env")) : [],
  )
  const failed = lines.filter((line) => CONNECT_ERROR.test(line)).join("\n")
  const ports = [...failed.matchAll(/(?:localhost|127\.0\.0\.1)"?(?::|,? port )(\d+)/g)].flatMap(([, port]) =>
    mayReach(policy.network, "localhost", Number(port))
      ? []
      : `Nothing listens on port ${port} inside the sandbox. If the server runs outside it, add ${port} to sandbox.forward_ports.`,
  )
  const refusedLogin = lines.some((line) => LOGIN_ERROR.test(line)) ? [LOGIN_ADVICE] : []
  const logins = lines.some((line) => line.includes(`/${WITHHELD}/`)) ? [ADDRESS_ADVICE] : refusedLogin
  const sockets = finished.refusesSockets && SOCKET_ERROR.test(lines.join("\n")) ? [SOCKET_ADVICE] : []
  const stray = strayWrites(policy, named, finished)
  return [...new Set([...sockets, ...writes, ...stray, ...reads, ...variables, ...ports, ...logins])].slice(0, 5)
}
