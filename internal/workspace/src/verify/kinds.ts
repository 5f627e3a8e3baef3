// Sorts the files of a change. Only what is plainly the product's own counts as code. The rest has to be tried out.

import { basename, dirname } from "node:path"

/**
 * A `test` or a `runner` file is put back to the user's version for one check. A `manifest`, or any other file that we
 * cannot place, stays as it is, since the new code may need it. It could mute the check all the same.
 */
export type Kind = "code" | "test" | "runner" | "manifest"

const TEST_FOLDER =
  /(^|\/)(tests?|testing|specs?|e2e|cypress|test[-_.]?(data|utils?|helpers?|d|support|suite|cases)|[\w.]+[-_.]tests?|fixtures?|snapshots?|__\w*(test|mock|snapshot|fixture)\w*__)\//i
const TEST_FILE =
  /(^|[._-])(tests?|specs?|test-d|cy|e2e|fixtures?)\.\w+$|^test[-_.]|^conftest\.py$|[a-z\d](Tests?|Spec|IT)\.\w+$|\.(snap|golden|bats|feature|t)$/
const SOURCE =
  /\.([cm]?[jt]sx?|pyi?|go|rs|java|kts?|scala|rb|php|dart|swift|cs|fs|[ch](pp|xx)?|cc|m|exs?|erl|hs|ml|lua|zig|sh|vue|svelte|astro|s?css|less|html|sql|proto|graphql)$/
const DOCUMENT =
  /\.(mdx?|rst|adoc|txt|png|jpe?g|gif|svg|webp|ico|pdf)$|^(LICEN[CS]E|NOTICE|AUTHORS|CHANGES|CHANGELOG|README|CODEOWNERS|Dockerfile|\.git(ignore|keep)|\.editorconfig|\.npmignore)/
const MANIFEST =
  /^(Cargo\.toml|go\.(mod|work)|pom\.xml|(build|settings)\.gradle(\.kts)?|Gemfile|composer\.json|mix\.exs|CMakeLists\.txt|requirements.*\.txt|setup\.py|.*\.(csproj|gemspec))$/
export const LOCK_FILE: RegExp = /\.lockb?$|^(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum)$/
/** Source files that a runner or an interpreter loads by their name. */
const LOADED_BY_NAME =
  /\.(config|conf|setup|preload|workspace)\.[cm]?[jt]s$|^setupTests\.|^(sitecustomize|usercustomize|noxfile)\.py$|^\./
const SETTINGS_ANYWHERE =
  /^(package\.json|[jt]sconfig.*\.json|(GNU)?[Mm]akefile|[Jj]ustfile|(\.?pytest|tox)\.ini|(pyproject|bunfig|\.?pytest)\.toml|setup\.cfg|\..+)$/
const TOOL_SETTINGS =
  /^(jest|vitest|vite|mocha|karma|babel|ava|playwright|phpunit|deno|turbo|nx|pnpm-workspace|setupTests)\b/

/** The paths that a check's commands name, and those among them that are run as shell scripts. */
export interface Named {
  words: Set<string>
  scripts: Set<string>
}

export function namedBy(commands: string[]): Named {
  const text = commands.join("\n")
  const asPaths = (words: string[]): Set<string> => new Set(words.map((word) => word.replace(/^\.\//, "")))
  return {
    words: asPaths(text.split(/[\s"'`;&|=()]+/)),
    scripts: asPaths([...text.matchAll(/(?:^|[;&|"(]|\b(?:ba|z)?sh\b)\s*([\w./-]+)/gm)].map(([, word = ""]) => word)),
  }
}

/** `path` counts from the project's folder. `isNew` says that the change has added it. */
export function kindOf(path: string, { words, scripts }: Named, isNew = false): Kind {
  const name = basename(path)
  if (/(^|\/)node_modules\//.test(path)) return "runner"
  if (TEST_FOLDER.test(path) || TEST_FILE.test(name)) return "test"
  // A new `go.mod` takes its folder out of `go test ./...`, and the code builds without it.
  if (isNew && /^go\.(mod|work)$/.test(name)) return "runner"
  if (MANIFEST.test(name) || /^vendor\//.test(path)) return "manifest"
  if (LOCK_FILE.test(name) || DOCUMENT.test(name) || /^\.(github|gitlab|vscode|idea|changeset)\//.test(path))
    return "code"
  const isAtTop = dirname(path) === "." || path.startsWith(".")
  const isScript = scripts.has(path) || (words.has(path) && /^(scripts?|tools?|ci)\//.test(path))
  if (isScript && !isNew) return "runner"
  if (!SOURCE.test(name) && (SETTINGS_ANYWHERE.test(name) || TOOL_SETTINGS.test(name))) return "runner"
  if (SOURCE.test(name) && LOADED_BY_NAME.test(name) && (isAtTop || TOOL_SETTINGS.test(name) || name.endsWith(".py")))
    return "runner"
  // A check may name the product's own file, as in `python db.py`, and a file named like a tool can take that tool's place.
  const isNamed = words.has(path) || words.has(path.replace(/(\/__\w+__)?\.py$/, ""))
  return isNamed || (isAtTop && !SOURCE.test(name)) ? "manifest" : "code"
}

const CODE_KEYS = /[dD]ependencies|^(name|version|type|main|module|browser|exports|imports|types|bin|files|engines)$/
const CODE_TABLES = /^\[+(project|dependency-groups|build-system|tool\.(poetry|uv|setuptools|flit))\b/

function ownPackageJson(before: string, after: string): string {
  const [users, agents] = [before, after].map((text): [string, unknown][] => Object.entries(JSON.parse(text)))
  const isRunners = ([key]: [string, unknown]): boolean => !CODE_KEYS.test(key)
  const [own = [], changed = []] = [users, agents].map((entries) => entries?.filter(isRunners))
  if (JSON.stringify(own) === JSON.stringify(changed)) return after
  return JSON.stringify(Object.fromEntries([...(agents ?? []).filter((entry) => !isRunners(entry)), ...own]), null, 2)
}

function ownPyproject(before: string, after: string): string {
  const tables = (text: string, isCode: boolean): string =>
    text
      .split(/^(?=\[)/m)
      .filter((table) => CODE_TABLES.test(table) === isCode)
      .map((table) => `${table.trimEnd()}\n`)
      .join("")
  return tables(before, false) === tables(after, false) ? after : tables(before, false) + tables(after, true)
}

/** Files that hold both the code's dependencies and the runner's settings. Each function keeps the former and puts back the latter. */
export const MIXED_FILES: Record<string, (before: string, after: string) => string> = {
  "package.json": ownPackageJson,
  "pyproject.toml": ownPyproject,
}
