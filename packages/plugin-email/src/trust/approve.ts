import { board, type Consent, ConsentError, starterOf } from "@agent-perks/builtin"
import type { Client, Hooks, ToolContext } from "@agent-perks/core"
import type { Request } from "../request.ts"
import type { Settings } from "../settings.ts"
import { type Choice, choicesIn, isAllowed, isWritten } from "./match.ts"
import { userWords } from "./user-words.ts"

export interface Trust {
  client: Client
  directory: string
  settings: Settings
  consent: Consent
}

const spell = ({ kind, value }: Choice): string => (kind === "bucket" ? `s3://${value}` : value)

/** A job's prompt may be the model's work, so only those names in it count that `guardJobs` would have checked. */
const trusted = (words: string): string => (starterOf()?.kind === "job" ? choicesIn(words).map(spell).join(" ") : words)

/** Those choices that neither `email.allow` nor the user's own words cover. */
async function uncovered({ client, settings }: Trust, sessionID: string, choices: Choice[]): Promise<string[]> {
  const unlisted = choices.filter((choice) => !isAllowed(choice, settings.allow))
  const words = unlisted.length > 0 ? trusted(await userWords(client, sessionID)) : ""
  return [...new Set(unlisted.filter((choice) => !isWritten(choice, words)).map(spell))]
}

/** Resolves if the user stands behind the recipient, the sender and the bucket, and asks them where that is open. */
export async function approve(trust: Trust, context: ToolContext, request: Request): Promise<void> {
  const { to, subject, s3_bucket: bucket, file_s3_keys: keys = [] } = request
  // OpenCode applies the user's `permission` rules for a plugin's tool only if the tool asks. They mind letter case,
  // and a mail server does not.
  const patterns = [...new Set([to, to.toLowerCase()])]
  await context.ask({ permission: "send_email", patterns, always: patterns, metadata: {} })

  const sender = request.sender?.toLowerCase() === trust.settings.from?.address.toLowerCase() ? "" : request.sender
  const choices: Choice[] = [{ kind: "address", value: to }]
  if (sender) choices.push({ kind: "address", value: sender })
  if (bucket && keys.length > 0) choices.push({ kind: "bucket", value: bucket })
  const open = await uncovered(trust, context.sessionID, choices)
  if (open.length === 0) return

  // The subject is the model's free text, so it comes last, where it cannot pass for the recipient.
  const what = [
    `email ${to}`,
    sender && `as ${sender}`,
    keys.length > 0 && `attaching from s3://${bucket} ${JSON.stringify(keys)}`,
    `with the subject ${JSON.stringify(subject.slice(0, 120))}`,
  ]
  await trust.consent.ask(context, what.filter(Boolean).join(" ")).catch((error) => {
    if (!(error instanceof ConsentError) || error.code === "refused") throw error
    throw new Error(`${error.message} The user can write ${open.join(" and ")} in the prompt, or add to email.allow.`)
  })
}

const JOB_TOOLS = new Set(["schedule_job", "create_routine", "update_job"])

/** A job's prompt counts as the user's words when it runs, so the model must not put a recipient of its own there. */
export function guardJobs(trust: Trust): Hooks["tool.execute.before"] {
  return async function checkJobPrompt({ tool, sessionID }, { args }) {
    if (!JOB_TOOLS.has(tool) || typeof args?.prompt !== "string") return
    // If VibeGuard is listed after us, an address is still a placeholder here. Its mask spells those out.
    const readable = (await board(trust.directory).redactor?.mask(args.prompt, sessionID)) ?? ""
    const open = await uncovered(trust, sessionID, choicesIn(`${args.prompt}\n${readable}`))
    if (open.length > 0)
      throw new Error(
        `Not done: the job could use ${open.join(" and ")} in emails with nobody asked, and the user has not written that. Ask them to, or leave it out of the prompt.`,
      )
  }
}
