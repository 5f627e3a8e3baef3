import type { Hooks } from "@agent-perks/core"
import { isObject, type JsonObject } from "@agent-perks/system"
import { inWords, replaceSpans } from "../detect/span.ts"
import type { Guard } from "../guard.ts"
import type { Family } from "../mapping/sessions.ts"
import { rewriteData } from "../outbound/data.ts"
import type { Heard } from "../outbound/messages.ts"
import { isAllowedHost, isWrittenIn, outwardSecret } from "./destinations.ts"
import { replacementFault } from "./edit.ts"
import { isFoundAlone, STORING, unstorable, urlsHolding } from "./lasting.ts"
import { type Reading, readPlaceholders, restore } from "./restore.ts"
import { quotingFault } from "./shell.ts"

interface Restored extends Reading {
  value: unknown
}

const stop = (reason: string): Error => new Error(`VibeGuard stopped this call: ${reason}`)

/** OpenCode goes on using the object that it handed over. */
function overwrite(target: JsonObject, source: JsonObject): void {
  for (const key of Object.keys(target)) delete target[key]
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(source))
}

export function inboundHooks({ sessions, placeholders, settings, keepHidden, debug, detector, inJob }: Guard): Hooks {
  function read(text: string, { mapping }: Family): Reading {
    return readPlaceholders(
      text,
      placeholders,
      (hash) => mapping.ledger.get(hash) ?? sessions.shared.mapping.ledger.get(hash),
    )
  }

  function restoreAll(value: unknown, family: Family): Restored {
    const readings: Reading[] = []
    const restored = rewriteData(value, (text) =>
      restore(text, readings[readings.push(read(text, family)) - 1] as Reading),
    )
    return {
      value: restored,
      uses: readings.flatMap(({ uses }) => uses),
      unknown: readings.flatMap(({ unknown }) => unknown),
    }
  }

  /** A placeholder may be older than this process, or have been no placeholder at all but text that the model was given. */
  async function resolve(value: unknown, family: Family, sessionID: string): Promise<Restored> {
    const strange = (restored: Restored, heard: Heard[]): Restored => ({
      ...restored,
      unknown: restored.unknown.filter(
        (text) => !heard.some(({ inputs }) => inputs.some((input) => input.includes(text))),
      ),
    })
    const first = strange(restoreAll(value, family), [...family.heard.values()])
    if (first.unknown.length === 0) return first
    const stored = await sessions.relearn(family, sessionID)
    return strange(restoreAll(value, family), [...family.heard.values(), stored])
  }

  /** OpenCode stores what we restore, where nothing around it may show it to be a secret. */
  async function release({ uses }: Restored, family: Family, where: string): Promise<void> {
    const { ledger } = family.mapping
    for (const { entry } of uses) ledger.remember(ledger.enter(entry.value, entry.label), true)
    await family.written()
    debug(`${family.rootID}: restored ${uses.length} values into ${where}`)
  }

  /** Why a value would not come through this tool as it is. */
  function damage(tool: string, { command, newString, replaceAll }: JsonObject, family: Family): string | undefined {
    if (tool === "bash" && typeof command === "string") return quotingFault(command, read(command, family).uses)
    if (tool === "edit" && replaceAll && typeof newString === "string")
      return replacementFault(newString, read(newString, family).uses)
    return undefined
  }

  async function mayFetch(url: unknown, family: Family): Promise<boolean> {
    if (typeof url !== "string") return false
    if (isAllowedHost(url, settings.restore_hosts)) return true
    // The stored messages decide, since a manifest or another plugin may have added to those of the request.
    return isWrittenIn(url, (await sessions.relearn(family, family.rootID)).written)
  }

  /** Why these arguments cannot be stored for other sessions, which have other mappings and take them for the user's. */
  async function storingFault({ value, uses }: Restored, family: Family): Promise<string | undefined> {
    const secret = unstorable(uses, detector)
    if (secret)
      return `${secret.placeholder} stands for a credential, which would be stored and given to other sessions.`
    for (const { entry } of uses.filter((use) => use.entry.label.kind === "custom"))
      for (const url of urlsHolding(value as JsonObject, entry))
        if (!(await mayFetch(url.replace(/[.,;:!?')\]*]+$/, ""), family)))
          return `${entry.placeholder} is in a URL that the user neither wrote nor allowed in VibeGuard's restore_hosts.`
    return undefined
  }

  /** A job's reply goes to its log and its notes, which sessions with other mappings read. */
  function forLaterSessions(text: string, { uses }: Reading): string {
    return replaceSpans(text, uses, (_, { entry }) =>
      entry.label.kind === "personal" || isFoundAlone(entry, detector) ? entry.value : inWords(entry.label),
    )
  }

  return {
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!isObject(args)) return
      const family = await sessions.open(sessionID)
      const restored = await resolve(args, family, sessionID)
      const [unknown] = restored.unknown
      if (unknown)
        throw stop(
          `${unknown} is not a placeholder that this session knows. Copy it exactly as it was given, or read its source again.`,
        )
      if (restored.uses.length === 0) return

      const secret = outwardSecret(tool, restored.uses)?.entry.placeholder
      if (secret && tool !== "webfetch")
        throw stop(`${secret} stands for a credential, which ${tool} would send off this machine. Leave it out.`)
      if (secret && !(await mayFetch((restored.value as JsonObject).url, family)))
        throw stop(
          `${secret} stands for a credential, and the user neither wrote this URL nor listed its host in VibeGuard's restore_hosts. Leave it out, or ask the user.`,
        )
      const unfit = STORING.has(tool) && (await storingFault(restored, family))
      if (unfit) throw stop(`${unfit} ${STORING.get(tool)}`)
      const fault = damage(tool, args, family)
      if (fault) throw stop(fault)

      await release(restored, family, tool)
      overwrite(args, restored.value as JsonObject)
    },
    async "experimental.text.complete"({ sessionID }, output) {
      if (keepHidden.has(sessionID)) return
      const family = await sessions.open(sessionID)
      const restored = await resolve(output.text, family, sessionID)
      if (restored.uses.length === 0) return
      await release(restored, family, "a reply")
      output.text =
        inJob && sessionID === family.rootID ? forLaterSessions(output.text, restored) : (restored.value as string)
    },
  }
}
