// Overlays show a folder of the user's without sharing it. Bubblewrap mounts them from 0.10 on, but Debian 12 came with 0.8 and
// Ubuntu 24.04 has 0.9. There, `prepare.sh` mounts them in an outer sandbox, from which the real one takes them as plain folders.

import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { type Env, runProcess } from "@agent-perks/system"

/** The folder in which the outer sandbox has its overlays, and what it needs for them. */
export interface Stage {
  folder: string
  /** Bubblewrap's arguments for the outer sandbox. */
  mounts: string[]
  /** Each is a mount point in `folder` and the options for `mount`, with a space between them. */
  overlays: string[]
}

export async function mountsOverlays(env: Env): Promise<boolean> {
  const { stdout } = await runProcess(["bwrap", "--help"], { cwd: "/", env, timeoutMs: 60_000 })
  return stdout.includes("--overlay-src")
}

/**
 * The arguments that show `source` at `path`. What commands write there goes to the folder `layer`. With none, the caller has to make
 * the mount read-only. With a `stage`, the overlay is added to that.
 */
export function overlayArguments(source: string, path: string, layer?: string, stage?: Stage): string[] {
  const parts = layer ? ["upper", "work"].map((part) => join(layer, part)) : []
  for (const folder of parts) mkdirSync(folder, { recursive: true })
  if (!stage) return ["--overlay-src", source, layer ? "--overlay" : "--tmp-overlay", ...parts, path]

  const name = String(stage.overlays.length)
  const [merged, lower, other] = [name, `${name}-lower`, `${name}-other`]
  const at = (place: string): string => join(stage.folder, place)
  stage.mounts.push(
    "--dir",
    at(merged),
    "--ro-bind",
    source,
    at(lower),
    ...(layer ? ["--bind", layer] : ["--dir"]),
    at(other),
  )
  // An overlay with no upper folder needs two lower ones.
  const rest = layer ? `,upperdir=${other}/upper,workdir=${other}/work` : `:${other}`
  stage.overlays.push(`${merged} lowerdir=${lower}${rest}`)
  return ["--bind", at(merged), path]
}
