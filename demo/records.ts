// The demo's runs are kept until it is next played, so that `bun start --ui` can show them.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"

const POINTER = join(import.meta.dirname, "../node_modules/.cache/perks-demo")
export const PERKS: string = join(import.meta.dirname, "../packages/host/src/bin.ts")

const lastFolder = (): string | undefined => (existsSync(POINTER) ? readFileSync(POINTER, "utf8") : undefined)

let folder: string | undefined

/** The folder of this playing. The first call deletes that of the one before. */
export function demoFolder(): string {
  if (folder) return folder
  const last = lastFolder()
  if (last) rmSync(last, { recursive: true, force: true })
  folder = mkdtempSync(join(tmpdir(), "perks-demo-"))
  mkdirSync(dirname(POINTER), { recursive: true })
  writeFileSync(POINTER, folder)
  return folder
}

/** The page gets a home of its own, so that no button on it can reach the user's provider or timers. */
export async function showRuns(): Promise<void> {
  const home = lastFolder()
  if (!home || !existsSync(home)) throw new Error("The demo has no runs yet. Play it first: bun start")
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    XDG_STATE_HOME: join(home, "state"),
    PERKS_HOST_BIN: join(home, "none"),
  }
  const page = Bun.spawn([process.execPath, PERKS, "ui", "--no-open"], {
    cwd: home,
    env,
    stdio: ["inherit", "inherit", "inherit"],
  })
  process.exitCode = await page.exited
}
