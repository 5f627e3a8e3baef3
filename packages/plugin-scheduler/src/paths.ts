import { existsSync, realpathSync } from "node:fs"
import { join } from "node:path"
import { type Env, folders, listFolder } from "@agent-perks/system"

export const schedulerPath = (env: Env, ...names: string[]): string => join(folders(env).state, "scheduler", ...names)

/** Job ids go into file names, systemd units and crontab lines, so only this exact form is accepted. */
export const isID = (text: string): boolean => /^[0-9a-f]{10}$/.test(text)

/** 32-bit FNV-1 (multiply, then xor) of the UTF-8 bytes, in hex. */
export function fnv1(text: string): string {
  const hash = Buffer.from(text).reduce((sum, byte) => Math.imul(sum, 0x01000193) ^ byte, 0x811c9dc5)
  return (hash >>> 0).toString(16).padStart(8, "0")
}

/** Resolves symbolic links, so that every path to a project finds the same jobs. */
export const realProjectPath = (directory: string): string =>
  existsSync(directory) ? realpathSync(directory) : directory

/** The folder that holds one project's job files. */
export const scopeFolder = (env: Env, directory: string): string =>
  schedulerPath(env, "scopes", fnv1(realProjectPath(directory)))

export const scopeFolders = (env: Env): string[] =>
  listFolder(schedulerPath(env, "scopes"))
    .filter((name) => /^[0-9a-f]{8}$/.test(name))
    .map((name) => schedulerPath(env, "scopes", name))

export const logFile = (env: Env, id: string): string => schedulerPath(env, "logs", `${id}.log`)

/** A file in the job's work folder, such as its cursor or run lock. The folder is deleted with the job. */
export const workFile = (env: Env, id: string, name = ""): string => schedulerPath(env, "work", id, name)
