import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, isAbsolute, join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { installedMarker, NO_LOCAL_PROBES } from "@agent-perks/opencode/testing"
import { type Child, type ChildOptions, type Exit, startChild } from "./child.ts"
import { isolatedEnv, offlineConfig } from "./environment.ts"
import { binaryOf, commandLine, type Line, OPENCODE_LINE } from "./lines.ts"
import { type ScriptedModel, startModel } from "./model.ts"
import { packageAround } from "./plugin-folder.ts"
import { noteStarts } from "./starts.ts"

/** Path to content. Paths start in the project, or with `~/` in the home folder. Objects are written as JSON. */
export type Files = Record<string, string | Uint8Array | object>

type PluginSpec = string | URL

export interface SandboxOptions {
  /** The line of OpenCode to run. Default: `OPENCODE_LINE`. */
  line?: Line
  /** OpenCode's `plugin` list: npm names, absolute paths or file URLs. On OpenCode 2, a file gets a package around it. */
  plugins?: (PluginSpec | [PluginSpec, object])[]
  files?: Files
  /** More top-level keys for OpenCode's global config. */
  config?: Record<string, unknown>
  env?: Record<string, string>
  /** Which of a run's default guards to leave unset. The perk of any other is `false`, unless these options list its package. */
  guards?: ("vibeguard" | "sandbox")[]
  /** A folder to make the sandbox in. Its files then stay when it is disposed of. */
  keepIn?: string
}

export interface Sandbox extends AsyncDisposable {
  line: Line
  home: string
  /** The project: an empty git repository. */
  directory: string
  env: Record<string, string>
  model: ScriptedModel
  path(file: string): string
  /** A text that starts with `#!` becomes executable. */
  write(files: Files): void
  read(file: string): string
  /** Starts any program in the project, with the sandbox's environment plus `env`. It ends with the sandbox. */
  spawn(argv: readonly string[], options?: Partial<ChildOptions>): Child
  /** The command line for `opencode` with these arguments, which keeps OpenCode 2 from using a background service. */
  argv(...args: string[]): string[]
  /** Runs `opencode` with these arguments to its end. */
  opencode(...args: string[]): Promise<Exit>
  /** Registers work to do before the sandbox goes. */
  onDispose(cleanUp: () => unknown): void
  dispose(): Promise<void>
}

const toSpec = (spec: PluginSpec): string =>
  typeof spec === "string" && isAbsolute(spec) ? pathToFileURL(spec).href : String(spec)

/** A run's default guards cost time, and the sandbox needs bubblewrap. These settings are the weakest, so a test's own `perks` win. */
function optOuts({ guards = [], plugins, config, files = {} }: SandboxOptions): Record<string, false> {
  const settings = Object.entries(files).filter(([name]) => /\.jsonc?$/.test(name))
  const listed = JSON.stringify([plugins, config, settings])
  const unwanted = (["vibeguard", "sandbox"] as const).filter(
    (perk) => !guards.includes(perk) && !listed.includes(`plugin-${perk}`),
  )
  return Object.fromEntries(unwanted.map((perk) => [perk, false]))
}

type Machine = Pick<Sandbox, "line" | "home" | "env" | "model">

/** Makes an empty git repository in `directory`, with the methods that work there. */
export function createProject({ line, home, env, model }: Machine, directory: string): Sandbox {
  const cleanUps: (() => unknown)[] = []
  const sandbox: Sandbox = {
    line,
    home,
    directory,
    model,
    env,
    path: (file) => (file.startsWith("~/") ? join(home, file.slice(2)) : resolve(directory, file)),
    write(files) {
      for (const [file, content] of Object.entries(files)) {
        const data =
          typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content, null, 2)
        mkdirSync(dirname(sandbox.path(file)), { recursive: true })
        writeFileSync(sandbox.path(file), data, {
          mode: typeof data === "string" && data.startsWith("#!") ? 0o755 : 0o644,
        })
      }
    },
    read: (file) => readFileSync(sandbox.path(file), "utf8"),
    spawn(argv, { cwd = directory, env, stdin } = {}) {
      const child = startChild(argv, { cwd, stdin, env: { ...sandbox.env, ...env } })
      cleanUps.push(() => child.kill().catch(() => {}))
      return child
    },
    argv: (...args) => commandLine(line, args),
    opencode: (...args) => sandbox.spawn(sandbox.argv(...args)).exited,
    onDispose: (cleanUp) => void cleanUps.push(cleanUp),
    async dispose() {
      for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp()
    },
    [Symbol.asyncDispose]: () => sandbox.dispose(),
  }
  execFileSync("git", ["init", "--quiet", "--template=", directory], { env })
  return sandbox
}

/** A throwaway home and project, with OpenCode set up to use a scripted model. No OpenCode runs yet. */
export async function createSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const root = realpathSync(mkdtempSync(join(options.keepIn ?? tmpdir(), "perks-")))
  const home = join(root, "home")
  const { line = OPENCODE_LINE } = options
  const model = await startModel(line)
  const env = { ...isolatedEnv(home, binaryOf(line)), TMPDIR: join(root, "tmp"), ...options.env }
  mkdirSync(join(root, "tmp"))
  // The space and the accent make every test a test of such paths.
  const sandbox = createProject({ line, home, env, model }, join(root, "my projé"))
  sandbox.onDispose(() => options.keepIn ?? rmSync(root, { recursive: true, force: true, maxRetries: 5 }))
  sandbox.onDispose(() => noteStarts(home))
  sandbox.onDispose(model.close)

  function list(plugin: PluginSpec, index: number): string {
    const spec = toSpec(plugin)
    if (line === 1 || !/^file:.*\.[cm]?[jt]s$/.test(spec)) return spec
    const folder = join(root, "plugins", String(index))
    sandbox.write(packageAround(spec, folder))
    return toSpec(folder)
  }
  const listed = options.plugins?.map((entry, index) =>
    Array.isArray(entry) ? [list(entry[0], index), entry[1]] : list(entry, index),
  )
  const config = { ...offlineConfig(model.url), plugin: listed, perks: optOuts(options), ...options.config }
  if (line === 2) config.plugin = [...(config.plugin ?? []), ...NO_LOCAL_PROBES]
  sandbox.write({
    "~/.config/opencode/opencode.json": config,
    ...installedMarker("~/.config/opencode"),
    ...(process.env.PERKS_TEST_TRIALS && { "~/.local/state/tfcode/trials.json": process.env.PERKS_TEST_TRIALS }),
    ...options.files,
  })
  return sandbox
}
