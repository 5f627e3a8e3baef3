import { existsSync, readFileSync } from "node:fs"
import { basename, join } from "node:path"
import { entryUrl } from "@agent-perks/system"

/** The files of a package in `folder` that loads the plugin at `url`, since OpenCode 2 skips a plugin that is a single file. */
export function packageAround(url: string, folder: string): Record<string, string | object> {
  const [manifest, module] = [new URL("../package.json", url), new URL("./module.ts", url)]
  const from = (source: string | URL): string => JSON.stringify(String(source))
  // The source of one of Perks' packages is laid out as npm installs it, under its own name and with its own entry.
  const isPackage = url.endsWith("/src/index.ts") && existsSync(manifest) && existsSync(module)
  const { name = `plugin-${basename(folder)}`, perksRegistry } = isPackage
    ? JSON.parse(readFileSync(manifest, "utf8"))
    : {}
  const entry = isPackage
    ? `export { default } from ${from(module)}\n`
    : `import { filePlugin } from ${from(entryUrl(import.meta.url, "./file-plugin.ts"))}
export default filePlugin(${from(name)}, await import(${from(url)}))\n`
  return {
    [join(folder, "package.json")]: { name, perksRegistry, type: "module", main: "./index.js", exports: "./module.js" },
    [join(folder, "index.js")]: `export * from ${from(url)}\n`,
    [join(folder, "module.js")]: entry,
  }
}
