import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { openStore, type Store, withLock } from "@agent-perks/system"
import type { z } from "zod"
import { type Job, jobSchema } from "./job.ts"
import { isID, namesIn, projectOf, scopeFolder, scopeFolders, workFile } from "./paths.ts"

export class NoSuchJob extends Error {
  constructor(reference: string) {
    super(`There is no job "${reference}". List the jobs to see their ids.`)
  }
}

/** A private store in which unreadable content is an error: a job must never quietly start again from nothing. */
export function strictStore<Data extends object>(
  file: string,
  schema: z.ZodType<Data>,
  empty: () => Data,
): Store<Data> {
  return openStore({
    file,
    version: 1,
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

export const fileOf = ({ id, directory }: Pick<Job, "id" | "directory">): string =>
  join(scopeFolder(directory), `${id}.json`)

// A job is found by its id from then on, since its project may be moved or deleted.
export const locateJob = (id: string): string | undefined =>
  isID(id)
    ? scopeFolders()
        .map((folder) => join(folder, `${id}.json`))
        .find(existsSync)
    : undefined

function open(id: string, file = locateJob(id)): Store<Job> {
  function missing(): never {
    throw new NoSuchJob(id)
  }
  return strictStore(file ?? missing(), jobSchema, missing)
}

export const readJob = (id: string): Job => open(id).read()

/** Changes a job under a lock that all processes share. */
export const changeJob = async <Result>(id: string, change: (job: Job) => Result | Promise<Result>): Promise<Result> =>
  open(id).update(change)

export const saveNewJob = (job: Job): Promise<void> => strictStore(fileOf(job), jobSchema, () => job).update(() => {})

/** Deletes all of a job but its log. An id is never used again, so its lock files can go too. */
export async function eraseJob(id: string): Promise<void> {
  const file = locateJob(id)
  if (file) await withLock(`${file}.lock`, () => rmSync(file, { force: true }))
  if (file) rmSync(`${file}.lock`, { force: true })
  rmSync(workFile(id), { recursive: true, force: true })
}

/** The jobs of one project, or of all, oldest first. One unreadable file does not hide the rest. */
export function readJobs(directory?: string): { jobs: Job[]; unreadable: string[] } {
  const project = directory && projectOf(directory)
  const [jobs, unreadable]: [Job[], string[]] = [[], []]
  for (const folder of project ? [scopeFolder(project)] : scopeFolders()) {
    for (const name of namesIn(folder).filter((found) => found.endsWith(".json"))) {
      try {
        const job = open(name, join(folder, name)).read()
        // Two projects can share a 32-bit hash.
        if (!project || job.directory === project) jobs.push(job)
      } catch (error) {
        if (!(error instanceof NoSuchJob)) unreadable.push((error as Error).message)
      }
    }
  }
  return { jobs: jobs.sort((a, b) => Date.parse(a.created) - Date.parse(b.created)), unreadable }
}

/** The id of a project's job, given its id or its name. */
export function findInProject(directory: string, reference: string): string {
  if (isID(reference) && existsSync(fileOf({ id: reference, directory }))) return reference
  const found = readJobs(directory).jobs.find(({ name }) => name === reference)
  if (!found) throw new NoSuchJob(reference)
  return found.id
}
