// What may be read and written. The system enforces this on commands, and `tool-guard.ts` on OpenCode's own tools.

import { createHash } from "node:crypto"
import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { type PerksConfig, projectRoot, resolvePath } from "@agent-perks/config"
import { agentFolders } from "@agent-perks/opencode"
import { folders, foldPath, isWithin, realTarget } from "@agent-perks/system"
import { credentialStores, secretTest } from "./credentials.ts"
import type { Settings } from "./settings.ts"

/** Each path is real: no link leads to it. */
export interface Policy {
  settings: Settings
  root: string
  /** The user's own checkout, if `root` is a run's clone of it. */
  checkout?: string
  home: string
  /** The repository's own folders. There are two in a linked work tree. */
  gitFolders: string[]
  temp: string
  /** The package caches of this project's sandboxes. */
  cache: string
  writable: string[]
  hidden: string[]
  /** Exceptions to `hidden`. */
  readable: string[]
  isSecret(name: string, value?: string): boolean
}

/** A file that git keeps a path in. */
function pathIn(file: string): string | undefined {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined
  return realTarget(
    resolve(
      dirname(file),
      readFileSync(file, "utf8")
        .replace(/^gitdir: /, "")
        .trim(),
    ),
  )
}

function gitFoldersOf(root: string): string[] {
  const own = pathIn(join(root, ".git")) ?? realTarget(join(root, ".git"))
  return [own, pathIn(join(own, "commondir")) ?? []].flat().filter((folder) => existsSync(join(folder, "HEAD")))
}

/** `checkout` is the user's own, if the project is a run's clone of it. */
export function createPolicy(config: PerksConfig, settings: Settings, temp: string, checkout?: string): Policy {
  const { env } = config
  const root = realTarget(projectRoot(config))
  const real = (path: string): string => realTarget(resolvePath(path, root, env))
  const gitFolders = gitFoldersOf(root)
  // One project's commands must not be able to poison the packages that another installs.
  const cache = real(
    join(
      `${folders(env).cache}-sandbox`,
      createHash("sha1")
        .update(checkout ?? root)
        .digest("hex")
        .slice(0, 16),
    ),
  )
  const opened = [...settings.allow_read, ...settings.allow_write].map(real)
  const stores = credentialStores(config).filter((path) => !path.startsWith("/dev/"))
  // A clone borrows its objects from the checkout.
  const borrowed = checkout ? gitFoldersOf(checkout).map((folder) => join(folder, "objects")) : []
  return {
    settings,
    root,
    checkout: checkout && realTarget(checkout),
    home: real("~/"),
    gitFolders,
    temp,
    cache,
    writable: [
      root,
      ...gitFolders.filter((folder) => !isWithin(folder, root)),
      temp,
      cache,
      ...settings.allow_write.map(real),
    ],
    // Opening a folder does not open the stores in it: each has to be named.
    hidden: [...new Set(stores.map(real))].filter((path) => !opened.includes(path)),
    readable: [...opened, ...borrowed, ...agentFolders(env).readable.map(real)],
    isSecret: secretTest(config, settings.allow_env),
  }
}

const within = (path: string, folder: string): boolean =>
  process.platform === "darwin" ? isWithin(foldPath(path), foldPath(folder)) : isWithin(path, folder)

/** The store that hides a real path, if one does. */
export function storeHiding({ hidden, readable, writable }: Policy, path: string): string | undefined {
  const exceptions = [...readable, ...writable].filter((folder) => within(path, folder))
  return hidden.find((store) => within(path, store) && !exceptions.some((folder) => within(folder, store)))
}

/** A store that a search of this folder would come upon. */
export function storeUnder({ hidden }: Policy, folder: string): string | undefined {
  return hidden.find((store) => store !== folder && within(store, folder) && existsSync(store))
}

export function mayWrite(policy: Policy, path: string): boolean {
  return policy.writable.some((folder) => within(path, folder)) && !storeHiding(policy, path)
}
