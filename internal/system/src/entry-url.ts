/**
 * The URL of a source file that another process loads, given relative to the calling module. The build finds these calls,
 * and writes each such file into `dist/`, where all of a package's modules lie side by side.
 */
export function entryUrl(caller: string, source: `${string}.ts`): URL {
  return new URL(caller.endsWith(".ts") ? source : source.replace(/^.*\/(.+)\.ts$/, "./$1.js"), caller)
}
