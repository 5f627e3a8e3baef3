import { readdirSync, statSync } from "node:fs"
import { delimiter, join, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { withPlugins } from "@agent-perks/opencode"
import { findHostBinary, inspectInstallation, isVersion2 } from "@agent-perks/opencode/process"
import { runCli } from "@agent-perks/system/cli"
import { OPENCODE_BIN } from "@agent-perks/testkit"
import { showRuns } from "./records.ts"
import { HUB } from "./stage.ts"

async function playScenes(): Promise<void> {
  console.log("This is the real OpenCode with the Perks hub, on a copy of examples/sample-project.")
  console.log("The model is scripted and runs on this machine, so no key is needed and nothing is spent.")
  const scenes = join(import.meta.dirname, "scenes")
  for (const file of readdirSync(scenes).sort()) await (await import(join(scenes, file))).default()
  console.log("\nTo use your own project and providers: bun start <folder>")
  console.log("To see these runs on the morning page: bun start --ui")
}

/** The hub travels in the environment, which OpenCode adds to the user's config without changing a file. */
async function openProject(folder: string, args: string[]): Promise<void> {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${folder} is not a folder`)
  // `bun run` and npx put our own programs first, which would hide the user's OpenCode.
  const PATH = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((entry) => !entry.endsWith(join("node_modules", ".bin")))
    .join(delimiter)
  const env = withPlugins({ ...process.env, PATH, PWD: folder }, [pathToFileURL(HUB).href])
  const binary = findHostBinary(env) ?? OPENCODE_BIN
  // The background service of OpenCode 2 would not see this environment.
  const own = isVersion2(await inspectInstallation(binary, folder, env).version()) ? ["--standalone"] : []
  const tui = Bun.spawn([binary, ...args, ...own], {
    cwd: folder,
    env,
    stdio: ["inherit", "inherit", "inherit"],
  })
  process.exitCode = await tui.exited
}

const [folder, ...args] = process.argv.slice(2)
await runCli(() => (folder === "--ui" ? showRuns() : folder ? openProject(resolve(folder), args) : playScenes()))
