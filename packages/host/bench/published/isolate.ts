// Other people's code is installed without its scripts, and runs in a network namespace that has only loopback. That needs
// Linux with `unshare` and `ip`.

import { mkdirSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const NOWHERE = "http://127.0.0.1:9"
export const OFFLINE = { HTTP_PROXY: NOWHERE, HTTPS_PROXY: NOWHERE, NO_PROXY: "127.0.0.1,localhost", DO_NOT_TRACK: "1" }

/** Installs packages, given with their versions, into a temporary folder, which it returns. */
export async function installPublished(folder: string, dependencies: Record<string, string>): Promise<string> {
  const installed = join(tmpdir(), `perks-${folder}-${process.getuid?.()}`)
  mkdirSync(installed, { recursive: true, mode: 0o700 })
  await Bun.write(join(installed, "package.json"), JSON.stringify({ private: true, dependencies }))
  await Bun.$`${process.execPath} install --ignore-scripts`.cwd(installed).quiet()
  return installed
}

export function onLoopbackOnly(command: string[]): string[] {
  return ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...command]
}
