import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import {
  type Env,
  listFolder,
  messageOf,
  openStore,
  type Store,
  type StoreOptions,
  withLock,
} from "@agent-perks/system"
import type { z } from "zod"
import { type Job, jobSchema } from "./job.ts"
import { migrateFormat1 } from "./migrate.ts"
import { isID, realProjectPath, scopeFolder, scopeFolders, workFile } from "./paths.ts"

export class JobNotFoundError extends Error {
  constructor(reference: string) {
    super(`There is no job "${reference}". List the jobs to see their ids.`)
  }
}

/** A private store that throws on unreadable content, because a job must never silently restart from empty state. */
export function strictStore<Data extends object>(
  file: string,
  schema: z.ZodType<Data>,
  empty: () => Data,
  format: Pick<StoreOptions<Data>, "version" | "migrations"> = { version: 1 },
): Store<Data> {
  return openStore({
    file,
    ...format,
    empty,
    parse(stored) {
      const parsed = schema.safeParse(stored)
      if (parsed.success) return parsed.data
      throw new Error(parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "))
    },
    report(message) {
      throw new Error(message)
    },
  })
}

export const jobFile = (env: Env, { id, directory }: Pick<Job, "id" | "directory">): string =>
  join(scopeFolder(env, directory), `${id}.json`)

/** Finds a job's file by id alone. It searches every scope, because the project may have been moved or deleted. */
export const locateJob = (env: Env, id: string): string | undefined =>
  isID(id)
    ? scopeFolders(env)
        .map((folder) => join(folder, `${id}.json`))
        .find(existsSync)
    : undefined

const formatOf = (env: Env): Pick<StoreOptions<Job>, "version" | "migrations"> => ({
  version: 2,
  migrations: { 1: (stored) => migrateFormat1(env, stored) },
})

function openJob(env: Env, id: string, file: string | undefined): Store<Job> {
  function missing(): never {
    throw new JobNotFoundError(id)
  }
  return strictStore(file ?? missing(), jobSchema, missing, formatOf(env))
}

export const readJob = (env: Env, id: string): Job => openJob(env, id, locateJob(env, id)).read()

/** Changes a job under a lock that all processes share. */
export const changeJob = async <Result>(
  env: Env,
  id: string,
  change: (job: Job) => Result | Promise<Result>,
): Promise<Result> => openJob(env, id, locateJob(env, id)).update(change)

export const saveNewJob = (env: Env, job: Job): Promise<void> =>
  strictStore(jobFile(env, job), jobSchema, () => job, formatOf(env)).update(() => {})

/** Deletes all of a job's files except its log. Ids are never reused, so deleting its lock files is safe. */
export async function eraseJob(env: Env, id: string): Promise<void> {
  const file = locateJob(env, id)
  if (file) await withLock(`${file}.lock`, () => rmSync(file, { force: true }))
  if (file) rmSync(`${file}.lock`, { force: true })
  rmSync(workFile(env, id), { recursive: true, force: true })
}

/** The jobs of one project, or of all, oldest first. One unreadable file does not hide the rest. */
export function readJobs(env: Env, directory?: string): { jobs: Job[]; unreadable: string[] } {
  const project = directory && realProjectPath(directory)
  const jobs: Job[] = []
  const unreadable: string[] = []
  for (const folder of project ? [scopeFolder(env, project)] : scopeFolders(env)) {
    for (const name of listFolder(folder).filter((found) => found.endsWith(".json"))) {
      try {
        const job = openJob(env, name, join(folder, name)).read()
        // Two projects can share a 32-bit hash.
        if (!project || job.directory === project) jobs.push(job)
      } catch (error) {
        if (!(error instanceof JobNotFoundError)) unreadable.push(messageOf(error))
      }
    }
  }
  return { jobs: jobs.sort((a, b) => Date.parse(a.created) - Date.parse(b.created)), unreadable }
}

/** The id of a project's job, given its id or its name. */
export function findInProject(env: Env, directory: string, reference: string): string {
  if (isID(reference) && existsSync(jobFile(env, { id: reference, directory }))) return reference
  const found = readJobs(env, directory).jobs.find(({ name }) => name === reference)
  if (!found) throw new JobNotFoundError(reference)
  return found.id
}
