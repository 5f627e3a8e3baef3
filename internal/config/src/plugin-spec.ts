import { basename, dirname, isAbsolute, parse } from "node:path"
import { fileURLToPath } from "node:url"
import type { Env } from "@agent-perks/system"
import { readPackageJson } from "./package-json.ts"
import { resolvePath } from "./references.ts"

/** Where a plugin's code comes from. `range` is a value for package.json: a version, a tag, a git URL or a tarball. */
export type Target = { kind: "npm"; name: string; range: string } | { kind: "path"; name: string; path: string }

const NPM_SPEC = /^((?:@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*)(?:@(.+))?$/i
const RANGE = /^[\w^~<>=*][\w^~<>=*|.@:/+#% -]*$/
const TARBALL = /(-\d+\.\d+\.\d+.*)?\.(tgz|tar\.gz)$/

function localPath(text: string, base: string, env: Env): string | undefined {
  if (text.startsWith("file://")) return fileURLToPath(text)
  if (text.startsWith("file:")) return resolvePath(text.slice("file:".length), base, env)
  return /^(\.|~\/)/.test(text) || isAbsolute(text) ? resolvePath(text, base, env) : undefined
}

/** A plugin is named after its file, or its folder's package. A name like `index.js` says nothing, so its folder decides. */
function nameOf(path: string): string {
  const { dir, name, ext } = parse(path)
  if (!/^\.[cm]?[jt]s$/.test(ext)) return readPackageJson(path)?.name ?? basename(path)
  return /^(index|main|plugin|server)$/.test(name)
    ? nameOf(/^(src|dist|lib)$/.test(basename(dir)) ? dirname(dir) : dir)
    : name
}

/** Parses one entry of a `plugin` list. Relative paths start at `base`. */
export function parseSpec(spec: string, base: string, env: Env): Target {
  const [, name, range = "latest"] = NPM_SPEC.exec(spec) ?? []
  const path = localPath(name ? range : spec, base, env)
  if (path && TARBALL.test(path)) {
    return {
      kind: "npm",
      name:
        name ??
        basename(path)
          .replace(TARBALL, "")
          .replace(/[^\w.-]/g, "-"),
      range: `file:${path}`,
    }
  }
  if (path) return { kind: "path", name: name ?? nameOf(path), path }
  if (name && RANGE.test(range)) return { kind: "npm", name, range }
  throw new Error(
    `${JSON.stringify(spec)} is neither an npm package (name, @scope/name, name@version) nor a path (./x, /x, ~/x, file://…)`,
  )
}
