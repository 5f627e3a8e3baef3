import { askConsent, ConsentError, type HostContext, type RunContext } from "@agent-perks/builtin"
import type { Hooks, ToolContext } from "@agent-perks/core"
import { type OpenCode, toolTraits, userWordsIn } from "@agent-perks/opencode"
import { dig } from "@agent-perks/system"
import type { Request } from "../request.ts"
import type { Settings } from "../settings.ts"
import { isAllowed, isMentioned, type Target, targetsIn } from "./match.ts"

export interface Trust extends HostContext {
  settings: Settings
}

const formatTarget = ({ kind, value }: Target): string => (kind === "bucket" ? `s3://${value}` : value)

/** The model may have written a job's prompt, so only the targets that `guardSavedPrompts` checks count as the user's words. */
const trustedWords = ({ starter }: RunContext, words: string): string =>
  starter?.kind === "job" ? targetsIn(words).map(formatTarget).join(" ") : words

/** What a person wrote in this conversation. A subagent's conversation is that of its top session. */
async function userWords(opencode: OpenCode, sessionID: string): Promise<string> {
  const parent = await opencode.parentOf(sessionID)
  return parent ? userWords(opencode, parent) : (await opencode.history(sessionID)).flatMap(userWordsIn).join("\n\n")
}

/** The targets that are neither in `email.allow` nor mentioned by the user. */
async function findUnapproved(
  { opencode, run, settings }: Trust,
  sessionID: string,
  targets: Target[],
): Promise<string[]> {
  const unlisted = targets.filter((target) => !isAllowed(target, settings.allow))
  const words = unlisted.length > 0 ? trustedWords(run, await userWords(opencode, sessionID)) : ""
  return [...new Set(unlisted.filter((target) => !isMentioned(target, words)).map(formatTarget))]
}

/** Resolves if the recipient, sender and bucket are approved. Asks the user for consent if any is not approved yet. */
export async function approve(trust: Trust, context: ToolContext, request: Request): Promise<void> {
  const { to, subject, s3_bucket: bucket, file_s3_keys: keys = [] } = request
  // OpenCode 1.19.5 applies the user's `permission` rules to a plugin's tool only if the tool calls `ask`. The rules
  // are case-sensitive and mail servers are not, so the lower-case address is checked too.
  const patterns = [...new Set([to, to.toLowerCase()])]
  await context.ask({ permission: "send_email", patterns, always: patterns, metadata: {} })

  const sender = request.sender?.toLowerCase() === trust.settings.from?.address.toLowerCase() ? "" : request.sender
  const targets: Target[] = [{ kind: "address", value: to }]
  if (sender) targets.push({ kind: "address", value: sender })
  if (bucket && keys.length > 0) targets.push({ kind: "bucket", value: bucket })
  const unapproved = await findUnapproved(trust, context.sessionID, targets)
  if (unapproved.length === 0) return

  // The model writes the subject freely, so it comes last, where it cannot be mistaken for the recipient.
  const what = [
    `email ${to}`,
    sender && `as ${sender}`,
    keys.length > 0 && `attaching from s3://${bucket} ${JSON.stringify(keys)}`,
    `with the subject ${JSON.stringify(subject.slice(0, 120))}`,
  ]
  await askConsent(trust, context, what.filter(Boolean).join(" ")).catch((error) => {
    if (!(error instanceof ConsentError) || error.code === "refused") throw error
    throw new Error(
      `${error.message} The user can write ${unapproved.join(" and ")} in the prompt, or add to email.allow.`,
    )
  })
}

/** A job's prompt counts as the user's words when it runs, so the model must not add unapproved targets to it. */
export function guardSavedPrompts(trust: Trust): Hooks["tool.execute.before"] {
  return async function checkSavedPrompt({ tool, sessionID }, { args }) {
    const { promptArgument } = toolTraits(tool)
    const prompt = promptArgument && dig(args, [promptArgument])
    if (typeof prompt !== "string") return
    // If VibeGuard's hook runs after this one, an address is still a placeholder here. `mask` restores addresses.
    const readable = (await trust.registry.redactor?.mask(prompt, sessionID)) ?? ""
    const unapproved = await findUnapproved(trust, sessionID, targetsIn(`${prompt}\n${readable}`))
    if (unapproved.length > 0)
      throw new Error(
        `Not done: the job could use ${unapproved.join(" and ")} in emails without consent, and the user has not written that. Ask the user to write it, or leave it out of the prompt.`,
      )
  }
}
