// The folders of one sandbox, and the queue on which its wrappers announce their commands. None of it needs the sandbox to be running.

import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { closeSync, constants, lstatSync, mkdirSync, openSync, rmSync, statSync, writeSync } from "node:fs"
import { rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import type { Readable } from "node:stream"
import { agentFolders } from "@agent-perks/opencode"
import { type Env, folders, listFolder, makePrivateFolder, oneLine, realTarget } from "@agent-perks/system"
import { FIFOS, script } from "./scripts.ts"

export interface Spool {
  /** Among our state, which no sandbox can read. */
  folder: string
  /** The one part of `folder` that this sandbox can read. */
  commands: string
  queue: string
  plan: string
  empty: string
  /** These three are in the system's temporary folder, since a socket's path must be short. */
  scratch: string
  sockets: string
  temp: string
}

const { O_RDWR, O_WRONLY, O_NONBLOCK } = constants

const homeOf = (env: Env): string => realTarget(join(folders(env).state, "sandboxes"))
const scratchOf = (env: Env, name: string): string => realTarget(join(env.TMPDIR || tmpdir(), `perks-${name}`))

/**
 * OpenCode lets its file tools work in its own temporary folder without asking, so the sandbox's /tmp is kept there, unless another
 * user has made that folder. On macOS commands use the real path, which has to leave room for a socket's name.
 */
function tempOf(env: Env, name: string): string {
  const { temp } = agentFolders(env)
  const owner = lstatSync(temp, { throwIfNoEntry: false })?.uid ?? process.getuid?.()
  const isUsable = process.platform === "linux" && owner === process.getuid?.()
  return isUsable ? realTarget(join(temp, `perks-${name}`)) : join(scratchOf(env, name), "tmp")
}

/** Chooses the paths. Nothing is created. */
export function planSpool(env: Env): Spool {
  const name = randomBytes(5).toString("hex")
  const [folder, scratch] = [join(homeOf(env), name), scratchOf(env, name)]
  return {
    folder,
    commands: join(folder, "commands"),
    queue: join(folder, "queue"),
    plan: join(folder, "plan.json"),
    empty: join(folder, "empty"),
    scratch,
    sockets: join(scratch, "net"),
    temp: tempOf(env, name),
  }
}

export function onLines(stream: Readable, listener: (line: string) => void): void {
  let rest = ""
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = (rest + chunk).split("\n")
    rest = (lines.pop() as string).slice(-1000)
    for (const line of lines) listener(line)
  })
}

const remove = (...paths: string[]): Promise<unknown> =>
  Promise.allSettled(paths.map((path) => rm(path, { recursive: true, force: true, maxRetries: 2 })))

/** The end of an unattended run kills the reader too. Such a spool is known by a queue that nobody reads. */
function removeAbandoned(env: Env): void {
  for (const name of listFolder(homeOf(env))) {
    const queue = join(homeOf(env), name, "queue")
    try {
      if (Date.now() - statSync(queue).birthtimeMs > 60_000) closeSync(openSync(queue, O_WRONLY | O_NONBLOCK))
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENXIO")
        void remove(join(homeOf(env), name), scratchOf(env, name), tempOf(env, name))
    }
  }
}

/** Makes the folders, and calls `onCommand` with the id of each command. It returns what removes them. */
export async function openSpool(spool: Spool, env: Env, onCommand: (id: string) => void): Promise<() => Promise<void>> {
  const { folder, scratch, temp } = spool
  removeAbandoned(env)
  for (const path of [spool.commands, spool.empty]) makePrivateFolder(path)
  // This fails if somebody else has made the folder first.
  mkdirSync(scratch, { mode: 0o700 })
  mkdirSync(spool.sockets)
  mkdirSync(dirname(temp), { recursive: true })
  mkdirSync(temp, { mode: 0o700 })
  const reader = spawn("/bin/sh", ["-c", script("queue", {}), "sh", folder, scratch, temp], {
    cwd: "/",
    env: { PATH: env.PATH },
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  })
  const ended = once(reader, "exit")
  await new Promise<void>((resolve, reject) => {
    onLines(reader.stdout, (line) => (line === "open" ? resolve() : onCommand(line)))
    ended.then(() => reject(new Error(`No FIFO can be made in ${folder}.`)), reject)
  })
  // A wrapper would wait for ever on a queue that nobody reads.
  void ended.then(() => rmSync(spool.queue, { force: true }))
  return async function close() {
    reader.stdin.end()
    await ended
    await remove(folder, scratch, temp)
  }
}

/** Frees a command's number, and wakes whatever waits to open its FIFOs. Its wrapper prints `reason`, if it has no exit code yet. */
export function release({ commands }: Spool, id: string, { reason = "", reusable = false }): void {
  for (const name of ["in", ...(reusable ? [] : FIFOS.toReversed())]) {
    const file = join(commands, `${id}.${name}`)
    try {
      const fifo = openSync(file, O_RDWR | O_NONBLOCK)
      if (reason && name === "end") writeSync(fifo, `${oneLine(reason, 2000)}\n`)
      rmSync(file)
      closeSync(fifo)
    } catch {
      // It has been released already.
    }
  }
  rmSync(join(commands, `${id}.env`), { force: true })
}
