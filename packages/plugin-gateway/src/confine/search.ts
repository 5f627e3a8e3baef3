import { readFileSync, statSync } from "node:fs"
import { basename, relative, resolve } from "node:path"
import { type ToolDefinition, tool } from "@agent-perks/core"
import { TOOLS } from "@agent-perks/opencode"
import { isWithin, realTarget } from "@agent-perks/system"
import { type Regex, toRegex } from "../regex.ts"

const MAX_RESULTS = 100
const LARGEST_FILE = 10 * 1024 * 1024

/** As in ripgrep, a glob with no slash matches a name at any depth, and `!` negates it. */
function globTest(pattern: string, folder: string): (file: string) => boolean {
  const negated = pattern.startsWith("!")
  const glob = new Bun.Glob(pattern.replace(/^!?(\.\/)?/, ""))
  const part = (file: string): string => (pattern.includes("/") ? relative(folder, file) : basename(file))
  return (file) => (glob.match(part(file)) || (pattern.startsWith("/") && glob.match(file))) !== negated
}

function* matches(files: string[], regex: Regex): Generator<string> {
  for (const file of files) {
    const bytes = statSync(file).size <= LARGEST_FILE && readFileSync(file)
    if (!bytes || bytes.includes(0)) continue
    for (const [index, line] of bytes.toString().split(/\r?\n/).entries())
      if (regex.test(line)) yield `${file}:${index + 1}: ${line.slice(0, 500)}`
  }
}

function show(results: Iterator<string>): string {
  const lines = Iterator.from(results)
    .take(MAX_RESULTS + 1)
    .toArray()
  if (lines.length > MAX_RESULTS) lines[MAX_RESULTS] = "(There are more. Narrow the path or the pattern.)"
  return lines.join("\n") || "No files found"
}

/**
 * These replace OpenCode's own tools. In 1.19.5 those search ignored files whenever a glob names them, and trimming their
 * output would still let a count of matches give a secret away.
 */
export function searchTools(
  root: string,
  readable: (sessionID: string) => Promise<string[]>,
): Record<string, ToolDefinition> {
  const z = tool.schema
  const path = z.string().optional().describe("The folder to search. Default: the project")

  async function find(sessionID: string, where = ".", glob?: string): Promise<string[]> {
    const folder = realTarget(resolve(root, where))
    const wanted = glob ? globTest(glob, folder) : () => true
    return (await readable(sessionID)).filter((file) => isWithin(file, folder) && wanted(file)).sort()
  }

  return {
    [TOOLS.glob]: tool({
      description: "Finds the project's files by name. Files that git ignores are not found.",
      args: { pattern: z.string().min(1).describe('A glob, such as "src/**/*.ts"'), path },
      execute: async (args, { sessionID }) => show((await find(sessionID, args.path, args.pattern)).values()),
    }),
    [TOOLS.grep]: tool({
      description:
        "Finds the lines of the project's files that match a regex. Files that git ignores are not searched.",
      args: {
        pattern: z.string().min(1).describe("A regex, with no lookaround. Begin it with (?i) to ignore case"),
        path,
        include: z.string().optional().describe('A glob for the files to search, such as "*.{ts,tsx}"'),
      },
      execute: async (args, { sessionID }) =>
        show(matches(await find(sessionID, args.path, args.include), toRegex(args.pattern))),
    }),
  }
}
