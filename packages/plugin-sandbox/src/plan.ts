// Prepares the files of a sandbox that is about to start, and says how the holder is to start it.

import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { configEntry, type Env, findProgram } from "@agent-perks/system"
import { insidePath, mountArguments } from "./bubblewrap.ts"
import { commandVariables, homeInside, storeInside } from "./environment.ts"
import type { BubblewrapPlan, Plan } from "./instance.ts"
import type { Stage } from "./overlays.ts"
import { plant } from "./own-folders.ts"
import { hasOwnHome, type Policy, storeHiding } from "./policy.ts"
import type { Rule } from "./rules.ts"
import { script } from "./scripts.ts"
import { linkHome, seatbeltPlan } from "./seatbelt.ts"
import { socketFilter } from "./socket-filter.ts"
import type { SocketGuard } from "./sockets.ts"
import type { Spool } from "./spool.ts"

export interface PlanOptions {
  spool: Spool
  /** The sandbox's own folder, from `takeOwnFolder`. */
  own: string
  frozen: string[]
  /** The host's Unix sockets that commands would see. */
  sockets: string[]
  canLayer: boolean
  overlays: boolean
  /** Whether bubblewrap itself can mount overlays. */
  mountsOverlays: boolean
  guard: SocketGuard
  /** The user's settings for git, from `gitSettings`. */
  gitSettings: string
  env: Env
}

/** What `git config` has set for the repository inside the sandbox, in the sandbox's home folder. */
const LOCAL_GIT_SETTINGS = ".gitconfig-of-project"

/** Node 22 warns at each start that it uses the proxy, which would fail every test that expects a program to print no error. */
const PRELOAD = `const [print] = process.listeners("warning")
if (process.versions.node.startsWith("22.") && print)
  process.off("warning", print).on("warning", (warning) => warning.code === "UNDICI-EHPA" || print(warning))
`

function fillHome(policy: Policy, { own, gitSettings, env }: PlanOptions): void {
  const ownHome = join(own, "home")
  const local = join(homeInside(policy, ownHome), LOCAL_GIT_SETTINGS)
  const included = policy.gitFolders.map((folder) => {
    const path = policy.platform === "darwin" ? folder : insidePath(policy, folder)
    return configEntry(`includeIf.gitdir:${path.replace(/[[*?\\]/g, "\\$&")}.path\n${local}`)
  })
  // pnpm 10 reads no variable that npm does not warn about.
  const rc = policy.platform === "darwin" && !env.XDG_CONFIG_HOME ? "Library/Preferences/pnpm/rc" : ".config/pnpm/rc"
  const files = {
    ...policy.copies,
    // A login shell resets the PATH, and the user's own profile is not there to set it again.
    ...Object.fromEntries([".profile", ".zprofile"].map((name) => [name, "PATH=$PERKS_SANDBOX_PATH\n"])),
    ".gitconfig": gitSettings + included.join(""),
    [rc]: `${policy.copies[rc] ?? ""}store-dir=${storeInside(policy, ownHome, env)}\n`,
  }
  for (const [name, text] of Object.entries(files)) plant(ownHome, name, { text })
  if (policy.platform === "darwin") linkHome(policy, ownHome)
}

/** The programs that come first on each command's PATH. */
function writeStandIns(policy: Policy, { spool, own, env }: PlanOptions): void {
  const [git, mktemp] = ["git", "mktemp"].map((name) => findProgram(name, env))
  const settings = join(homeInside(policy, join(own, "home")), LOCAL_GIT_SETTINGS)
  const scripts = {
    ...(git && hasOwnHome(policy) && { git: script("git", { git, settings }) }),
    ...(mktemp && policy.platform === "darwin" && { mktemp: script("mktemp", { mktemp }) }),
  }
  mkdirSync(join(spool.commands, "bin"), { recursive: true })
  for (const [name, text] of Object.entries(scripts))
    writeFileSync(join(spool.commands, "bin", name), text, { mode: 0o700 })
}

function bubblewrapPlan(policy: Policy, options: PlanOptions): BubblewrapPlan {
  const { spool, sockets, mountsOverlays, guard } = options
  const more = [
    { path: spool.commands, access: "read", isLive: true } as Rule,
    ...sockets.map((path): Rule => ({ path, access: "hidden" })),
  ]
  const stage: Stage = { folder: spool.empty, mounts: [], overlays: [] }
  const mounts = mountArguments(policy, { ...options, more, stage: mountsOverlays ? undefined : stage })
  if (guard !== "filter") return { mounts, stage, landlock: guard === "landlock" }
  const filter = join(spool.folder, "filter")
  writeFileSync(filter, socketFilter())
  return { mounts, stage, filter }
}

export function preparePlan(policy: Policy, options: PlanOptions): Plan {
  const { spool, own, frozen, env } = options
  const ownHome = join(own, "home")
  fillHome(policy, options)
  writeStandIns(policy, options)
  const preload = join(spool.commands, "preload.cjs")
  writeFileSync(preload, PRELOAD)
  const name = ".m2/settings.xml"
  const maven = { file: join(ownHome, name), text: policy.copies[name] ?? "" }
  const usesCopy = storeHiding(policy, join(policy.home, name)) !== undefined
  // The holder must find a plain file there, and no link that a command has left.
  if (usesCopy) plant(ownHome, name, maven)
  return {
    ...(usesCopy && { maven }),
    spool: spool.commands,
    root: policy.root,
    checkout: policy.checkout,
    hidden: spool.plan,
    preload,
    network: policy.network,
    variables: commandVariables(policy, ownHome, env),
    system:
      policy.platform === "darwin"
        ? { seatbelt: seatbeltPlan(policy, { ownHome, spool: spool.commands, frozen }) }
        : bubblewrapPlan(policy, options),
  }
}
