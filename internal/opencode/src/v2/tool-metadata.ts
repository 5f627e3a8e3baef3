// What OpenCode 1's file tools report beside their output, which plugins read to learn what changed.

import { resolve } from "node:path"
import type { JsonObject } from "@agent-perks/system"

/** `tool` is OpenCode 2's name, `args` have our names, and `metadata` is OpenCode 2's. */
export function fileMetadata(
  tool: string,
  args: JsonObject,
  metadata: JsonObject | undefined,
  output: string,
  directory: string,
): JsonObject {
  if (typeof args.filePath !== "string" || (tool !== "edit" && tool !== "write")) return {}
  const file = resolve(directory, args.filePath)
  if (tool === "write") return { filepath: file, exists: !output.startsWith("Created") }
  const [change]: JsonObject[] = Array.isArray(metadata?.files) ? metadata.files : []
  return change ? { diff: change.patch, filediff: { ...change, file } } : {}
}
