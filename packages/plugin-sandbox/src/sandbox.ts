// A project's sandbox. It starts when it is first needed, and starts afresh if it has ended or no longer covers what it should.

import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { permittedFiles } from "@agent-perks/builtin"
import type { PerksConfig } from "@agent-perks/config"
import { agentFolders } from "@agent-perks/opencode"
import { type Env, findProgram, folders, isWithin, makePrivateFolder, messageOf, runProcess } from "@agent-perks/system"
import { explain, hostDenial, protectedDenial } from "./denials.ts"
import { trustedPath } from "./environment.ts"
import type { Instance } from "./instance.ts"
import { identityOf, KEPT_DAYS, type OwnFolder, openLayers, pruneOld, takeOwnFolder } from "./own-folders.ts"
import { createPolicy, type Policy } from "./policy.ts"
import { changedPlaces, findProtection, type Protection, setAside, watchPlaces } from "./protection.ts"
import { missingRequirement } from "./requirements.ts"
import { placesToWatch } from "./rules.ts"
import { ALONE_VARIABLE, script } from "./scripts.ts"
import type { Settings } from "./settings.ts"
import { openSpool, planSpool, release, type Spool } from "./spool.ts"
import { type Started, startBest } from "./start.ts"
import { gitSettings } from "./user-settings.ts"

export interface SandboxOptions {
  config: PerksConfig
  settings: Settings
  /** The user's own checkout, if the project is a run's clone of it. */
  checkout?: string
  /** Whether this is a session of the user's own, whose downloads are kept for the next. */
  attended?: boolean
  /** Called with each thing that was refused. */
  onDenial?(text: string): void
  /** Called with what the user has to know at once. */
  onNotice?(text: string): void
}

interface Running extends Started {
  protection: Protection
  isCurrent(): boolean
}

const isMac = process.platform === "darwin"
const RESTARTED = "The sandbox was started afresh, so the processes that earlier commands left running have ended."

export class ProjectSandbox {
  readonly policy: Policy
  readonly #options: SandboxOptions
  readonly #spool: Spool
  /** The environment of what runs outside. */
  readonly #env: Env
  readonly #wrappers = new Map<string, string>()
  readonly #commands = new Set<string>()
  #notes: string[] = []
  /** The last few files that the system has refused to let commands write. */
  #refusedWrites: string[] = []
  #running: Running | undefined
  #starting: Promise<Running> | undefined
  /** Whether anything may have run inside since the watched places were last looked at. */
  #wasBusy = false
  #own: OwnFolder | undefined
  /** When the last notes were taken, by the clock. */
  #notedAt = Date.now()
  #closeSpool: (() => Promise<void>) | undefined

  constructor(options: SandboxOptions) {
    const { config, settings, checkout } = options
    this.#options = options
    this.#spool = planSpool(config.env)
    this.policy = createPolicy(config, settings, { temp: this.#spool.temp, checkout })
    this.#env = { ...config.env, PATH: trustedPath(this.policy, config.env) }
  }

  /** Why it cannot start, as far as that is known without trying. */
  get obstacle(): Error | undefined {
    return missingRequirement(this.#env)
  }

  /** Makes its folders. From here on, a wrapper can be run. */
  async open(): Promise<void> {
    this.#closeSpool = await openSpool(this.#spool, this.#env, (id) => void this.#admit(id))
  }

  /** A program that runs its arguments inside. With `shell`, it stands in for that shell, under the same name. */
  wrapper(shell = ""): string {
    const known = this.#wrappers.get(shell)
    if (known) return known
    const { commands: spool, queue, folder } = this.#spool
    const file = join(folder, String(this.#wrappers.size), basename(shell) || "enter")
    const find = (name: string): string => findProgram(name, this.#env) ?? `/bin/${name}`
    const withheld = Object.keys(this.#env)
      .filter((name) => /^[A-Za-z_]\w*$/.test(name) && this.policy.isSecret(name, this.#env[name]))
      .join(" ")
    const text = script("wrapper", { spool, queue, shell, withheld, cat: find("cat"), mkfifo: find("mkfifo") })
    mkdirSync(join(file, ".."))
    writeFileSync(file, text, { mode: 0o700 })
    this.#wrappers.set(shell, file)
    return file
  }

  isWrapper(file: string): boolean {
    return isWithin(file, this.#spool.folder)
  }

  /** Resolves when commands can run, and otherwise says why they cannot. A new socket is covered only if that ends no process. */
  ready(): Promise<Instance> {
    return this.#current((running) => running.isCurrent() && (!running.showsSocket() || this.#isBusy(running)))
  }

  async #current(isFit: (running: Running) => boolean): Promise<Instance> {
    if (![this.#spool.queue, ...this.#wrappers.values()].every((file) => existsSync(file)))
      throw new Error(`The sandbox's wrapper in ${this.#spool.folder} is gone. Restart OpenCode.`)
    if (!this.#starting && this.#running && isFit(this.#running)) return this.#running
    this.#starting ??= this.#start().finally(() => {
      this.#starting = undefined
    })
    return this.#starting
  }

  /** `runProcess`, inside. What was refused is added to the errors of a command that fails. */
  readonly run: typeof runProcess = async (argv, options) => {
    await this.ready()
    const env = { ...(options.env ?? this.#options.config.env), [ALONE_VARIABLE]: "1" }
    const result = await runProcess([this.wrapper(), ...argv], { ...options, env })
    if (result.exitCode === 0) return result
    const notes = this.notesFor(argv.join(" "), `${result.stdout}\n${result.stderr}`, options.cwd)
    return { ...result, stderr: [result.stderr, ...notes].filter(Boolean).join("\n") }
  }

  /** What to tell the model about a command that has just ended. */
  notesFor(command: string, output: string, cwd: string = this.#options.config.directory): string[] {
    this.sweep()
    const frozen = this.#running?.protection.frozen ?? []
    const ownHome = this.#own && join(this.#own.folder, "home")
    const refusedWrites = this.#refusedWrites.splice(0)
    const refusesSockets = this.#running?.guard === "filter"
    const finished = { command, output, cwd, env: this.#env, frozen, ownHome, refusedWrites, refusesSockets }
    for (const text of explain(this.policy, { ...finished, since: this.#notedAt })) this.#deny(text)
    this.#notedAt = Date.now()
    return this.#notes.splice(0)
  }

  /** Whether a file lies where `sweep` would take it for a command's doing. */
  isWatched(file: string): boolean {
    return [...(this.#running?.protection.watched.keys() ?? [])].some((place) => isWithin(file, place))
  }

  /** Undoes what commands have done to the watched places. What appears there while nothing runs inside is the user's. */
  sweep(running: Running | undefined = this.#running): void {
    if (!running || !this.#wasBusy) return
    const isBusy = this.#isBusy(running)
    for (const path of changedPlaces(running.protection)) {
      if ([...permittedFiles].some((file) => isWithin(file, path))) continue
      const text = protectedDenial(
        path,
        ` What was put there is now in ${setAside(running.protection, path, this.#env)}, for ${KEPT_DAYS} days.`,
      )
      this.#deny(text)
      this.#options.onNotice?.(text)
    }
    this.#wasBusy = isBusy
  }

  async close(): Promise<void> {
    const closeSpool = this.#closeSpool
    this.#closeSpool = undefined
    await this.#starting?.catch(() => {})
    await this.#running?.stop()
    await Promise.all([this.#own?.release(), closeSpool?.()])
    this.#own = undefined
  }

  #isBusy(running: Running): boolean {
    return this.#commands.size > 0 || running.isBusy()
  }

  #deny(text: string): void {
    if (this.#notes.includes(text) || this.#notes.length >= 10) return
    this.#notes.push(text)
    this.#options.onDenial?.(text)
  }

  async #admit(id: string): Promise<void> {
    try {
      const running = await this.#current(({ isCurrent }) => isCurrent())
      this.#commands.add(id)
      this.#wasBusy = true
      running.submit(id)
    } catch (error) {
      release(this.#spool, id, { reason: `Not run. ${messageOf(error)}` })
    }
  }

  #finish(id: string, reusable = false): void {
    if (this.#commands.delete(id)) release(this.#spool, id, { reusable })
  }

  async #start(): Promise<Running> {
    const { policy, obstacle } = this
    const { config, attended } = this.#options
    const env = this.#env
    if (obstacle) throw obstacle
    if (!this.#closeSpool) throw new Error("The sandbox has been closed.")
    if (this.#running?.isBusy()) this.#notes.push(RESTARTED)
    await this.#running?.stop()
    // If one of these appeared later, the sandbox would have to start afresh.
    for (const folder of [folders(env).data, ...agentFolders(env).readable]) makePrivateFolder(folder)
    // Installs write git's hooks. In a clone they go to a folder of the sandbox's own, which needs a place to be mounted.
    if (policy.checkout) for (const folder of policy.gitFolders) mkdirSync(join(folder, "hooks"), { recursive: true })
    this.#own ??= takeOwnFolder(policy.root, policy.checkout ? "clone" : attended ? "project" : "once", env)
    pruneOld(env).catch(() => {})

    const [protection, settingsOfGit] = await Promise.all([
      findProtection(config, policy, env),
      gitSettings(policy.checkout ?? policy.root, env),
    ])
    for (const file of permittedFiles) if (isWithin(file, policy.root) && existsSync(file)) permittedFiles.delete(file)
    const covered = [...protection.frozen, ...protection.watched.keys(), ...placesToWatch(policy.rules)]
    const identity = identityOf(covered)
    // Seatbelt judges by name, so there a file need not exist to be protected.
    const frozen = isMac ? [...protection.frozen, ...protection.watched.keys()] : protection.frozen
    if (isMac) protection.watched.clear()
    const options = { spool: this.#spool, own: this.#own.folder, frozen, gitSettings: settingsOfGit, env }
    const instance = await startBest(policy, options, Boolean(attended), {
      onDone: (id, reusable) => this.#finish(id, reusable),
      onRefused: (host, port) => this.#deny(hostDenial(policy, host, port)),
      onRefusedWrite: (path) => {
        this.#refusedWrites = [path, ...this.#refusedWrites].slice(0, 3)
      },
    })
    openLayers(this.#own)
    const unwatch = watchPlaces(protection, () => this.#sweepOrStop(running))
    const exited = instance.exited.then(() => {
      unwatch()
      for (const id of this.#commands) this.#finish(id)
      this.#sweepOrStop(running)
      this.#running = undefined
      this.#wasBusy = false
    })
    const running: Running = {
      ...instance,
      protection,
      isCurrent: () => identityOf(covered) === identity,
      stop: () => instance.stop().then(() => exited),
    }
    this.#running = running
    this.#notedAt = Date.now()
    return running
  }

  /** Nobody awaits this sweep, so one that fails ends the commands that it could not undo, and says so. */
  #sweepOrStop(running: Running): void {
    try {
      this.sweep(running)
    } catch (error) {
      this.#options.onNotice?.(
        `A command has changed a protected file, and that could not be undone: ${messageOf(error)}`,
      )
      void running.stop()
    }
  }
}
