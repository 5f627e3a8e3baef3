import { createHmac } from "node:crypto"
import type { Client } from "@agent-perks/core"
import { LRUCache } from "lru-cache"
import type { Detector } from "../detect/detector.ts"
import { type Heard, hideInMessages, type Message } from "../outbound/messages.ts"
import type { Settings } from "../settings.ts"
import { Mapping } from "./mapping.ts"
import type { Placeholders } from "./placeholders.ts"
import { deleteRecord, openRecord } from "./state.ts"

/** A session together with its subagents. */
export interface Family {
  rootID: string
  mapping: Mapping
  /** For each member, what its current request was given. */
  heard: Map<string, Heard>
  written(): Promise<void>
}

export interface SessionsOptions {
  client: Client
  detector: Detector
  placeholders: Placeholders
  limits: Settings["session"]
  key: Uint8Array
  folder: string
  report(message: string): void
}

export interface Sessions {
  /** For text that belongs to no session, such as a tool's description. */
  shared: Family
  open(sessionID: string | undefined): Promise<Family>
  live(): Promise<Family[]>
  /** Learns again from all that the host has stored of a session, from before its compactions too. */
  relearn(family: Family, sessionID: string): Promise<Heard>
  created(sessionID: string, parentID: string | undefined): void
  idle(sessionID: string): Promise<void>
  deleted(sessionID: string): Promise<void>
  close(): Promise<void>
}

/** A family that is pushed out loses nothing: it is learnt again when it is next needed. */
const MOST_FAMILIES = 64
const SWEEP_MS = 60_000

export function createSessions(options: SessionsOptions): Sessions {
  const { client, detector, placeholders, limits, folder, report } = options
  const families = new LRUCache<string, Promise<Family>>({ max: MOST_FAMILIES })
  /** A session with no parent has "". */
  const parents = new LRUCache<string, string>({ max: 10_000 })

  function create(rootID: string): Family {
    const key = createHmac("sha256", options.key).update(rootID).digest()
    const record = rootID ? openRecord(folder, rootID, report) : undefined
    const mapping = new Mapping(detector, { key, placeholders, limits, ...record })
    return { rootID, mapping, heard: new Map(), written: async () => record?.written() }
  }

  async function rootOf(id: string): Promise<string> {
    if (!parents.has(id)) parents.set(id, (await client.session.get({ path: { id } })).data?.parentID ?? "")
    const parent = parents.get(id)
    return parent ? rootOf(parent) : id
  }

  async function history(id: string, visited = new Set<string>()): Promise<Message[]> {
    if (visited.has(id)) return []
    visited.add(id)
    const messages = (await client.session.messages({ path: { id } })).data ?? []
    // A fork has its source's task results, and what explains them is in the source's subagents.
    const children = messages
      .flatMap(({ parts }) => parts)
      .map(
        (part) =>
          part.type === "tool" && part.tool === "task" && "metadata" in part.state && part.state.metadata?.sessionId,
      )
      .filter((child) => typeof child === "string")
    return messages.concat(...(await Promise.all(children.map((child) => history(child, visited)))))
  }

  async function relearn(family: Family, sessionID: string): Promise<Heard> {
    const visited = new Set<string>()
    const messages = (await history(family.rootID, visited)).concat(await history(sessionID, visited))
    return hideInMessages(messages, family.mapping, family.rootID)
  }

  async function revive(rootID: string, sessionID: string): Promise<Family> {
    const family = create(rootID)
    await relearn(family, sessionID)
    return family
  }

  async function opened(sessionID: string): Promise<Family | undefined> {
    const parent = parents.get(sessionID)
    return parent ? opened(parent) : families.peek(sessionID)?.catch(() => undefined)
  }

  async function live(): Promise<Family[]> {
    const results = await Promise.allSettled([...families.values()])
    return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []))
  }

  async function sweep(): Promise<void> {
    for (const { rootID, mapping } of await live()) {
      if (mapping.ledger.expired) families.delete(rootID)
      else mapping.trim()
    }
  }

  const shared = create("")
  const timer = setInterval(sweep, Math.max(50, Math.min(limits.ttl || SWEEP_MS, SWEEP_MS))).unref()

  return {
    shared,
    live,
    relearn,
    async open(sessionID) {
      if (!sessionID) return shared
      const rootID = await rootOf(sessionID)
      const opening = families.get(rootID) ?? revive(rootID, sessionID)
      families.set(rootID, opening)
      return opening.catch((error) => {
        families.delete(rootID)
        throw error
      })
    },
    created: (sessionID, parentID) => void parents.set(sessionID, parentID ?? ""),
    async idle(sessionID) {
      const family = await opened(sessionID)
      family?.heard.delete(sessionID)
      family?.mapping.ledger.unpin(sessionID)
      family?.mapping.trim()
    },
    async deleted(sessionID) {
      await this.idle(sessionID)
      await (await opened(sessionID))?.written()
      families.delete(sessionID)
      parents.delete(sessionID)
      deleteRecord(folder, sessionID)
    },
    async close() {
      clearInterval(timer)
      await Promise.all((await live()).map((family) => family.written()))
      families.clear()
    },
  }
}
