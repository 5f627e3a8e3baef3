import { createHmac } from "node:crypto"
import { type OpenCode, subagentSessionOf } from "@agent-perks/opencode"
import { LRUCache } from "lru-cache"
import type { Detector } from "../detect/detector.ts"
import { hideInMessages, type Message, type OriginalTexts } from "../outbound/messages.ts"
import type { Settings } from "../settings.ts"
import { Mapping } from "./mapping.ts"
import type { Placeholders } from "./placeholders.ts"
import { deleteFingerprintFile, type MachineKey, openFingerprintFile } from "./state.ts"

/** A root session and all its subagents' sessions. They share one mapping. */
export interface SessionTree {
  rootID: string
  mapping: Mapping
  /** For each session in the tree, the texts of its current request before redaction. */
  originals: Map<string, OriginalTexts>
  flush(): Promise<void>
}

export interface SessionsOptions {
  opencode: OpenCode
  detector: Detector
  placeholders: Placeholders
  limits: Settings["session"]
  key: MachineKey
  folder: string
  report(message: string): void
}

export interface Sessions {
  /** The mapping for text that belongs to no session, such as a tool's description. */
  shared: SessionTree
  open(sessionID: string | undefined): Promise<SessionTree>
  live(): Promise<SessionTree[]>
  /** Rebuilds the mapping from all the messages that OpenCode has stored for a session, including compacted ones. */
  relearn(tree: SessionTree, sessionID: string): Promise<OriginalTexts>
  created(sessionID: string, parentID: string | undefined): void
  idle(sessionID: string): Promise<void>
  deleted(sessionID: string): Promise<void>
  close(): Promise<void>
}

/** Evicting a tree loses nothing, because `open` rebuilds it from the stored history. */
const MAX_TREES = 64
const SWEEP_MS = 60_000

export function createSessions(options: SessionsOptions): Sessions {
  const { opencode, detector, placeholders, limits, folder, report } = options
  const trees = new LRUCache<string, Promise<SessionTree>>({ max: MAX_TREES })
  /** Maps a session's id to its parent's id, or to "" for a root session. */
  const parents = new LRUCache<string, string>({ max: 10_000 })

  function create(rootID: string): SessionTree {
    const key = createHmac("sha256", options.key.bytes).update(rootID).digest()
    const file = rootID ? openFingerprintFile(folder, rootID, options.key, report) : undefined
    const mapping = new Mapping(detector, { key, placeholders, limits, ...file })
    return { rootID, mapping, originals: new Map(), flush: async () => file?.flush() }
  }

  async function rootOf(id: string): Promise<string> {
    if (!parents.has(id)) parents.set(id, (await opencode.parentOf(id)) ?? "")
    const parent = parents.get(id)
    return parent ? rootOf(parent) : id
  }

  async function history(id: string, visited = new Set<string>()): Promise<Message[]> {
    if (visited.has(id)) return []
    visited.add(id)
    const messages: Message[] = await opencode.history(id)
    // A forked session has copies of the original's task results, whose secrets were found in the original's subagents.
    const children = messages.flatMap(({ parts }) => parts).flatMap((part) => subagentSessionOf(part) ?? [])
    return messages.concat(...(await Promise.all(children.map((child) => history(child, visited)))))
  }

  async function relearn(tree: SessionTree, sessionID: string): Promise<OriginalTexts> {
    const visited = new Set<string>()
    const messages = (await history(tree.rootID, visited)).concat(await history(sessionID, visited))
    return hideInMessages(messages, tree.mapping, tree.rootID)
  }

  async function rebuild(rootID: string, sessionID: string): Promise<SessionTree> {
    const tree = create(rootID)
    await relearn(tree, sessionID)
    return tree
  }

  async function opened(sessionID: string): Promise<SessionTree | undefined> {
    const parent = parents.get(sessionID)
    return parent ? opened(parent) : trees.peek(sessionID)?.catch(() => undefined)
  }

  async function live(): Promise<SessionTree[]> {
    const results = await Promise.allSettled([...trees.values()])
    return results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []))
  }

  async function sweep(): Promise<void> {
    for (const { rootID, mapping } of await live()) {
      if (mapping.secrets.expired) trees.delete(rootID)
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
      const opening = trees.get(rootID) ?? rebuild(rootID, sessionID)
      trees.set(rootID, opening)
      return opening.catch((error) => {
        trees.delete(rootID)
        throw error
      })
    },
    created: (sessionID, parentID) => void parents.set(sessionID, parentID ?? ""),
    async idle(sessionID) {
      const tree = await opened(sessionID)
      tree?.originals.delete(sessionID)
      tree?.mapping.secrets.unpin(sessionID)
      tree?.mapping.trim()
    },
    async deleted(sessionID) {
      await this.idle(sessionID)
      await (await opened(sessionID))?.flush()
      trees.delete(sessionID)
      parents.delete(sessionID)
      deleteFingerprintFile(folder, sessionID)
    },
    async close() {
      clearInterval(timer)
      await Promise.all((await live()).map((tree) => tree.flush()))
      trees.clear()
    },
  }
}
