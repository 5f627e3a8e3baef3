// Installers write the checkout's path into what they install. A copy that still named the checkout would have a check run the
// user's code in place of the agent's, and pass on broken work.

import { existsSync, lstatSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Env, isWithin, listFolder, realTarget, replaceFolder, runProcess } from "@agent-perks/system"

/** Launchers, env files, and the files that tell Python where an editable install is. */
const NAMES_CHECKOUT =
  /\/(\.?bin\/[^/]+|\.env[^/]*|pyvenv\.cfg|(site|dist)-packages\/(_*editable[^/]*\.py|[^/]+\.(pth|egg-link)))$/
const MAX_BYTES = 2 ** 20

/** The file's text with `to` in place of `from`, if it is one in which installers write paths, and it names `from`. */
function relocated(file: string, from: string, to: string): string | undefined {
  const found = NAMES_CHECKOUT.test(file) ? lstatSync(file) : undefined
  if (!found?.isFile() || found.size > MAX_BYTES) return undefined
  const bytes = readFileSync(file)
  if (!bytes.includes(from) || bytes.includes(0)) return undefined
  const text = replaceFolder(bytes.toString(), from, to)
  return text === bytes.toString() ? undefined : text
}

/** Makes a file that has just been copied from the checkout `from` name the clone `to`. */
export function relocate(file: string, from: string, to: string): void {
  const text = relocated(file, from, to)
  if (text === undefined) return
  // The copy may be read-only.
  const { mode } = lstatSync(file)
  rmSync(file)
  writeFileSync(file, text, { mode })
}

/** An editable install of the checkout in the user's Python, if that environment lies outside the checkout and so is not copied. */
export async function outsideEditableInstall(root: string, directory: string, env: Env): Promise<string | undefined> {
  const manifests = [root, directory].flatMap((folder) =>
    ["pyproject.toml", "setup.py"].map((name) => join(folder, name)),
  )
  if (!manifests.some(existsSync)) return undefined
  const argv = ["python3", "-c", "import sys; print(*sys.path, sep='\\n')"] as const
  const listed = await runProcess(argv, { cwd: directory, env, timeoutMs: 30_000 }).catch(() => undefined)
  return (listed?.stdout ?? "")
    .split("\n")
    .filter((folder) => folder.endsWith("-packages") && !isWithin(realTarget(folder), root))
    .flatMap((folder) => listFolder(folder).map((name) => join(folder, name)))
    .find((file) => relocated(file, root, "") !== undefined)
}
