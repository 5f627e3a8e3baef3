import { join } from "node:path"
import { hostContext } from "@agent-perks/builtin"
import { startHost } from "./host.ts"

export const HUB = join(import.meta.dirname, "index.ts")
export const BIN = join(import.meta.dirname, "bin.ts")

/** Runs the `perks` command in a sandbox. */
export const perks = (sandbox, ...args) => sandbox.spawn([process.execPath, BIN, ...args]).exited

/** Source of a plugin that adds `label` to the ORDER shell variable. */
export const stamping = (label) => `export const Stamp = async (_, options) => ({
  "shell.env": async (_, { env }) => { (env.ORDER ??= []).push(${JSON.stringify(label)} + (options?.suffix ?? "")) },
})`

/** Files of an npm package, kept in the sandbox's home. */
export const npmPackage = (name, version, source, manifest = {}) => ({
  [`~/packages/${name}-${version}/package.json`]: { name, version, type: "module", main: "index.js", ...manifest },
  [`~/packages/${name}-${version}/index.js`]: source,
})

/** The host that the hub would create inside OpenCode. */
export function hostInOpenCode({ directory, env }, client = {}) {
  return startHost({ directory, env, client }, hostContext({ client, directory }, env))
}
