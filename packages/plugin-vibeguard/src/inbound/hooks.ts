import type { Hooks } from "@agent-perks/core"
import { TOOLS, toolTraits } from "@agent-perks/opencode"
import { isObject, type JsonObject } from "@agent-perks/system"
import { maskFor, replaceSpans } from "../detect/span.ts"
import type { Guard } from "../guard.ts"
import type { SessionTree } from "../mapping/sessions.ts"
import { rewriteData } from "../outbound/data.ts"
import type { OriginalTexts } from "../outbound/messages.ts"
import { isAllowedHost, isWrittenIn } from "./destinations.ts"
import { type FoundPlaceholders, findPlaceholders, ordinaryPlaces, restore, type Use } from "./restore.ts"
import { quotingProblem } from "./shell.ts"
import { firstUnstorable, isFoundAlone, urlsContaining } from "./stored-text.ts"

interface Restored extends FoundPlaceholders {
  value: unknown
}

const blocked = (reason: string): Error => new Error(`VibeGuard stopped this call: ${reason}`)

/** Changes `target` in place, because OpenCode 1.19.5 keeps using the `args` object that it passed to the hook. */
function overwrite(target: JsonObject, source: JsonObject): void {
  for (const key of Object.keys(target)) delete target[key]
  Object.defineProperties(target, Object.getOwnPropertyDescriptors(source))
}

/** With `replaceAll`, the edit tool of OpenCode 1.19.5 expands `$$`, `$&` and similar patterns in the new text. */
function replaceAllProblem(replacement: string, uses: readonly Use[]): string | undefined {
  const use = uses.find(({ entry, end }) => /\$[$&`']/.test(entry.value + (replacement[end] ?? "")))
  return use && `replaceAll would change the value of ${use.entry.placeholder}. Edit each place by itself instead.`
}

/** A placeholder that was already in the model's input is literal text, so it does not count as unknown. */
function dropLiteralPlaceholders(restored: Restored, originals: OriginalTexts[]): Restored {
  const isLiteral = (text: string): boolean =>
    originals.some(({ inputs }) => inputs.some((input) => input.includes(text)))
  return { ...restored, unknown: restored.unknown.filter((text) => !isLiteral(text)) }
}

export function inboundHooks(guard: Guard): Hooks {
  const { sessions, placeholders, settings, keepHidden, debug, detector, inJob, tools } = guard
  function find(text: string, { mapping }: SessionTree): FoundPlaceholders {
    return findPlaceholders(
      text,
      placeholders,
      (hash) => mapping.secrets.get(hash) ?? sessions.shared.mapping.secrets.get(hash),
    )
  }

  function restoreAll(value: unknown, tree: SessionTree): Restored {
    const results: FoundPlaceholders[] = []
    const restored = rewriteData(value, (text) => {
      const found = find(text, tree)
      results.push(found)
      const [next, places] = [restore(text, found), ordinaryPlaces(found)]
      if (places.length > 0) tree.mapping.noteRestored(next, places)
      return next
    })
    return {
      value: restored,
      uses: results.flatMap(({ uses }) => uses),
      unknown: results.flatMap(({ unknown }) => unknown),
    }
  }

  /** Restores `value`. An unknown placeholder may come from before a restart, so the stored history is tried too. */
  async function resolve(value: unknown, tree: SessionTree, sessionID: string): Promise<Restored> {
    const first = dropLiteralPlaceholders(restoreAll(value, tree), [...tree.originals.values()])
    if (first.unknown.length === 0) return first
    const stored = await sessions.relearn(tree, sessionID)
    return dropLiteralPlaceholders(restoreAll(value, tree), [...tree.originals.values(), stored])
  }

  /** OpenCode stores restored values, perhaps without the context that marks them as secrets, so we must remember them. */
  async function rememberRestored({ uses }: Restored, tree: SessionTree, where: string): Promise<void> {
    const { secrets } = tree.mapping
    for (const { entry } of uses) secrets.remember(secrets.add(entry.value, entry.label), true)
    await tree.flush()
    debug(`${tree.rootID}: restored ${uses.length} values into ${where}`)
  }

  /** Says why this tool would alter a restored value, if it would. */
  function corruptionProblem(
    tool: string,
    { command, newString, replaceAll }: JsonObject,
    tree: SessionTree,
  ): string | undefined {
    if (tool === TOOLS.shell && typeof command === "string") return quotingProblem(command, find(command, tree).uses)
    if (tool === TOOLS.edit && replaceAll && typeof newString === "string")
      return replaceAllProblem(newString, find(newString, tree).uses)
    return undefined
  }

  async function mayFetch(url: unknown, tree: SessionTree): Promise<boolean> {
    if (typeof url !== "string") return false
    if (isAllowedHost(url, settings.restore_hosts)) return true
    // Only stored messages count, because a manifest or another plugin may have added text to the request's messages.
    return isWrittenIn(url, (await sessions.relearn(tree, tree.rootID)).userTexts)
  }

  /** Says why the arguments must not be stored. Other sessions have other mappings, and trust stored text as the user's. */
  async function storageProblem({ value, uses }: Restored, tree: SessionTree): Promise<string | undefined> {
    const secret = firstUnstorable(uses, detector)
    if (secret)
      return `${secret.placeholder} stands for a credential, which would be stored and given to other sessions.`
    for (const { entry } of uses.filter((use) => use.entry.label.kind === "custom"))
      for (const url of urlsContaining(value as JsonObject, entry))
        if (!(await mayFetch(url.replace(/[.,;:!?')\]*]+$/, ""), tree)))
          return `${entry.placeholder} is in a URL that the user neither wrote nor allowed in VibeGuard's restore_hosts.`
    return undefined
  }

  /** Later sessions read a job's reply from its log and notes, so any value that they would not detect is masked. */
  function forLaterSessions(text: string, { uses }: FoundPlaceholders): string {
    return replaceSpans(text, uses, (_, { entry }) =>
      entry.label.kind === "personal" || isFoundAlone(entry, detector) ? entry.value : maskFor(entry.label),
    )
  }

  return {
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (!isObject(args)) return
      const tree = await sessions.open(sessionID)
      const restored = await resolve(args, tree, sessionID)
      const [unknown] = restored.unknown
      if (unknown)
        throw blocked(
          `${unknown} is not a placeholder that this session knows. Copy it exactly as it was given, or read its source again.`,
        )
      if (restored.uses.length === 0) return

      const credential = restored.uses.find(({ entry }) => entry.label.kind !== "personal")?.entry.placeholder
      if (credential && !settings.restore_tools.includes(tool) && (await tools.isUnknown(tool)))
        throw blocked(
          `${credential} stands for a credential, and Perks does not know where ${tool} would send it. Leave it out, or ask the user to list the tool in VibeGuard's restore_tools.`,
        )
      const secret = toolTraits(tool).sendsText && credential
      if (secret && tool !== TOOLS.fetch)
        throw blocked(`${secret} stands for a credential, which ${tool} would send off this machine. Leave it out.`)
      if (secret && !(await mayFetch((restored.value as JsonObject).url, tree)))
        throw blocked(
          `${secret} stands for a credential, and the user neither wrote this URL nor listed its host in VibeGuard's restore_hosts. Leave it out, or ask the user.`,
        )
      const { storesText: advice } = toolTraits(tool)
      const storageError = advice && (await storageProblem(restored, tree))
      if (storageError) throw blocked(`${storageError} ${advice}`)
      const problem = corruptionProblem(tool, args, tree)
      if (problem) throw blocked(problem)

      await rememberRestored(restored, tree, tool)
      overwrite(args, restored.value as JsonObject)
    },
    async "experimental.text.complete"({ sessionID }, output) {
      if (keepHidden.has(sessionID)) return
      const tree = await sessions.open(sessionID)
      const restored = await resolve(output.text, tree, sessionID)
      if (restored.uses.length === 0) return
      await rememberRestored(restored, tree, "a reply")
      output.text =
        inJob && sessionID === tree.rootID ? forLaterSessions(output.text, restored) : (restored.value as string)
    },
  }
}
