import { join } from "node:path"
import { parseDocument, readText } from "./jsonc.ts"

export interface PackageJson {
  name?: string
  version?: string
  /** In the hub's package: its `REGISTRY_VERSION`. */
  perksRegistry?: number
  main?: string
  module?: string
  exports?: unknown
  engines?: { opencode?: string }
  dependencies?: Record<string, string>
  devDependencies?: Record<string, string>
  optionalDependencies?: Record<string, string>
  overrides?: Record<string, string>
}

/** The package.json in a folder, if it has one. */
export function readPackageJson(folder: string): PackageJson | undefined {
  const file = join(folder, "package.json")
  const text = readText(file, true)
  return text === undefined ? undefined : parseDocument(file, text, true).data
}
