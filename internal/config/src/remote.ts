import { join } from "node:path"
import { dig, type Env, folders, isObject, type JsonObject, messageOf, openStore } from "@agent-perks/system"
import { ConfigError, parseDocument, readText } from "./jsonc.ts"
import type { Layer, Owner, Place } from "./layers.ts"
import { merge, valueAt } from "./references.ts"

const TIMEOUT_MS = 5000

export interface Remote {
  url: string
  owner: Owner
  /** The login's token, under the variable name by which the remote config refers to it. */
  env: Env
}

/** The organisations that the user has logged in to with `opencode auth login <url>`. */
export function remotesFromLogins(env: Env): Remote[] {
  return (["opencode", "tfcode"] as const).flatMap((app) => {
    const text = readText(join(folders(env, app).data, "auth.json"), true)
    if (!text?.includes("wellknown")) return []
    return Object.entries(parseDocument(`${app}'s auth.json`, text, true).data).flatMap(([url, login]): Remote[] =>
      isObject(login) && login.type === "wellknown"
        ? [{ url, owner: app === "opencode" ? "shared" : app, env: { [String(login.key)]: String(login.token) } }]
        : [],
    )
  })
}

async function download(url: string, headers?: Record<string, string>): Promise<JsonObject> {
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) })
  if (!response.ok) throw new Error(`HTTP ${response.status}`)
  return parseDocument("its answer", await response.text(), true).data
}

async function downloadConfig(source: string, { directory, env }: Place): Promise<JsonObject> {
  const data = await download(source)
  const pointer = valueAt({ source, text: "", data, base: directory }, ["remote_config"], env)
  const url = dig(pointer, ["url"])
  const more = typeof url === "string" ? await download(url, dig(pointer, ["headers"]) as Record<string, string>) : {}
  return merge(isObject(data.config) ? data.config : {}, isObject(more.config) ? more.config : more) as JsonObject
}

/** An organisation's `/.well-known/opencode`. While it is unreachable, the last copy is used. */
export async function readRemote(remote: Remote, place: Place, warn: (message: string) => void): Promise<Layer> {
  const source = `${remote.url.replace(/\/+$/, "")}/.well-known/opencode`
  const copies = openStore<JsonObject>({
    file: join(folders(place.env).cache, "well-known.json"),
    version: 1,
    empty: () => ({}),
    parse: (stored) => stored as JsonObject,
    report: warn,
  })
  let data = copies.read()[source]
  try {
    const fresh = await downloadConfig(source, place)
    if (JSON.stringify(fresh) !== JSON.stringify(data))
      await copies.update((all) => Object.assign(all, { [source]: fresh }))
    data = fresh
  } catch (error) {
    // Going on without it could drop a guard that the organisation requires.
    if (!data) throw new ConfigError(`${source}: cannot be fetched (${messageOf(error)}), and there is no earlier copy`)
    warn(`${source} cannot be fetched (${messageOf(error)}), so its last copy is used`)
  }
  return {
    ...parseDocument(source, JSON.stringify(data, null, 2)),
    level: "remote",
    owner: remote.owner,
    base: place.directory,
  }
}
