import { join, resolve } from "node:path"
import { dig, type Env, folders, isObject, type KeyPath } from "@agent-perks/system"
import { visit } from "jsonc-parser"
import { ConfigError, type Document, locate, readText } from "./jsonc.ts"

/** Resolves `path` against `base`, and a leading `~/` against the home folder. */
export function resolvePath(path: string, base: string, env: Env): string {
  return path.startsWith("~/") ? join(folders(env).home, path.slice(2)) : resolve(base, path)
}

/**
 * The value at `path` in a document, with `{env:NAME}` and `{file:path}` filled in. That happens once and after parsing,
 * so what a reference holds can neither add keys nor refer on.
 */
export function valueAt(document: Document & { base: string }, path: KeyPath, env: Env): unknown {
  function fill(value: unknown, at: KeyPath): unknown {
    if (Array.isArray(value)) return value.map((item, index) => fill(item, [...at, index]))
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, [...at, key])]))
    if (typeof value !== "string") return value
    return value.replace(/\{(env|file):([^}]+)\}/g, (reference, kind: string, name: string) => {
      if (kind === "env") return env[name] ?? ""
      const file = resolvePath(name, document.base, env)
      const text = readText(file)
      if (text === undefined)
        throw new ConfigError(`${locate(document, at)}: ${reference} needs ${file}, which does not exist`)
      return text.trim()
    })
  }
  return fill(dig(document.data, path), path)
}

/**
 * The files that a JSONC text names with `{file:path}`, whether or not they exist. OpenCode fills references in before it parses
 * the text, and `valueAt` does so after, when escapes such as `\/` have been decoded. So both readings count.
 */
export function filesNamedIn({ text, base }: { text: string; base: string }, env: Env): string[] {
  const readings = [text]
  if (text.includes("\\")) visit(text, { onLiteralValue: (value) => void readings.push(String(value)) })
  const names = readings.flatMap((reading) => [...reading.matchAll(/\{file:([^}]+)\}/g)])
  return [...new Set(names.map(([, name = ""]) => resolvePath(name, base, env)))]
}

/** Objects merge key by key; any other value, a list too, replaces the weaker one. */
export function merge(weaker: unknown, stronger: unknown): unknown {
  if (stronger === undefined) return weaker
  if (!isObject(weaker) || !isObject(stronger)) return stronger
  const keys = new Set([...Object.keys(weaker), ...Object.keys(stronger)])
  return Object.fromEntries([...keys].map((key) => [key, merge(dig(weaker, [key]), dig(stronger, [key]))]))
}
