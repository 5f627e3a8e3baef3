import { existsSync, readdirSync, realpathSync } from "node:fs"
import { join } from "node:path"
import { folders } from "@agent-perks/system"

export const inScheduler = (...names: string[]): string => join(folders().state, "scheduler", ...names)

/** An id goes into file names, units and crontab lines, so nothing else may pass for one. */
export const isID = (text: string): boolean => /^[0-9a-f]{10}$/.test(text)

/** 32-bit FNV-1 (multiply, then xor) of the UTF-8 bytes, in hex. */
export function fnv1(text: string): string {
  const hash = Buffer.from(text).reduce((sum, byte) => Math.imul(sum, 0x01000193) ^ byte, 0x811c9dc5)
  return (hash >>> 0).toString(16).padStart(8, "0")
}

/** A project has one scope, by whichever link it is reached. */
export const projectOf = (directory: string): string => (existsSync(directory) ? realpathSync(directory) : directory)

export const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : [])
export const scopeFolder = (directory: string): string => inScheduler("scopes", fnv1(projectOf(directory)))
export const scopeFolders = (): string[] =>
  namesIn(inScheduler("scopes"))
    .filter((name) => /^[0-9a-f]{8}$/.test(name))
    .map((name) => inScheduler("scopes", name))

export const logFile = (id: string): string => inScheduler("logs", `${id}.log`)
/** What a job needs besides its own file and its log. It goes with the job. */
export const workFile = (id: string, name = ""): string => inScheduler("work", id, name)
