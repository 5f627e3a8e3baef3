import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { findPackage, startRegistry } from "@agent-perks/testkit"
import { $ } from "bun"
import { publishedPackages, ROOT, readJson, workspaces } from "../../../scripts/workspaces.ts"

/** Runs a program in a sandbox and gives its output, which a failure carries too. */
export async function succeed(sandbox, argv, options) {
  const { exitCode, stdout, stderr } = await sandbox.spawn(argv, options).exited
  if (exitCode !== 0) throw new Error(`${argv.join(" ")} exited with ${exitCode}:\n${stdout}\n${stderr}`)
  return stdout
}

/** Links our installed libraries into another copy of the repository, without our own packages. */
export function borrowLibraries(copy) {
  mkdirSync(join(copy, "node_modules/@agent-perks"), { recursive: true })
  const borrowed = readdirSync(join(ROOT, "node_modules")).filter((name) => !/^(@?agent-perks|\.cache)$/.test(name))
  for (const name of borrowed) symlinkSync(join(ROOT, "node_modules", name), join(copy, "node_modules", name))
}

/** The working tree as a git repository of its own, which borrows our installed libraries. Building there leaves ours alone. */
export async function copyRepository(sandbox) {
  const copy = sandbox.path("~/repository")
  const files = (await $`git ls-files -z --cached --others --exclude-standard`.cwd(ROOT).text()).split("\0")
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file))
  const git = (...args) =>
    succeed(sandbox, ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: copy })
  await git("init", "--quiet", "--initial-branch=main")
  await git("add", ".")
  await git("commit", "--quiet", "--message=Copy")

  borrowLibraries(copy)
  for (const { name, folder } of workspaces()) {
    symlinkSync(join(copy, folder), join(copy, "node_modules", name))
    if (existsSync(join(ROOT, folder, "node_modules")))
      symlinkSync(join(ROOT, folder, "node_modules"), join(copy, folder, "node_modules"))
  }
  return copy
}

/** Each package's tarball, by name, from a built copy. */
export async function packAll(sandbox, copy) {
  const tarballs = {}
  for (const { name, folder } of publishedPackages()) {
    tarballs[name] = sandbox.path(`~/${name.replace(/\W+/g, "-")}.tgz`)
    await succeed(sandbox, [process.execPath, "pm", "pack", "--filename", tarballs[name]], { cwd: join(copy, folder) })
  }
  return tarballs
}

/** A loopback registry with the libraries that we use, and none of our packages. npm wants the development ones for a git URL. */
export async function libraryRegistry(sandbox) {
  const manifests = [{ ...readJson("package.json"), folder: "." }, ...workspaces()]
  const folders = manifests.flatMap(({ folder, dependencies, devDependencies }) =>
    Object.keys({ ...dependencies, ...devDependencies })
      .filter((name) => !name.includes("agent-perks"))
      .map((name) => findPackage(name, join(ROOT, folder))),
  )
  const registry = await startRegistry(folders)
  sandbox.onDispose(registry.close)
  return registry
}
