import { setTimeout as sleep } from "node:timers/promises"
import { isMainThread } from "node:worker_threads"
import type { Client, Hooks, ToolContext } from "@agent-perks/core"
import { isUnattended } from "./board.ts"
import { answerPermission, CONSENT_PREFIX, oneShotRun } from "./permission.ts"

/** Longer than this, a prompt would not fit on the screen, and a person would approve what they cannot see. */
const MAX_LENGTH = 1500
/** The TUI cuts a prompt after nine lines, with no sign of it, until it is made full-screen. */
const UNCUT_LENGTH = 550

export class ConsentError extends Error {
  readonly code: "unattended" | "no-prompt" | "refused" | "too-long"
  constructor(code: ConsentError["code"], what: string, why: string) {
    super(`Not done: this needs a person's consent (${what.slice(0, 200)}), and ${why}`)
    this.code = code
  }
}

export interface Consent {
  /** Merge these into the plugin's own, with `mergeHooks`. */
  hooks: Hooks
  /**
   * Resolves once a person has approved, and otherwise throws a `ConsentError` that is worded for the model. `what` is
   * all that the person sees, so put the command or address itself in it. Call it from a tool's `execute`.
   */
  ask(context: ToolContext, what: string): Promise<void>
}

/** Control and direction characters could make a prompt read as something else. */
function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (mark) =>
    mark === "\n" ? " ⏎ " : `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  )
}

/** The last rule that matches decides, so ours goes last. */
function asking(rules: unknown): object {
  const name = `${CONSENT_PREFIX}*`
  const { [name]: _earlier, ...rest } = (
    typeof rules === "string" ? { "*": rules } : { ...(rules as object) }
  ) as Record<string, unknown>
  return { ...rest, [name]: "ask" }
}

/** An approval slower than this came from a person. A quicker one is looked into. */
const QUICK_MS = 2000
const DECOY_MS = 600

interface Asking {
  /** A decoy is a prompt that no person is shown. */
  decoy: boolean
  /** Set once the host has raised it. */
  id?: string
}

/**
 * Asks a person through the host's permission prompt. The answer is no if none appeared, if the run is unattended, under
 * `opencode run`, and in the TUI's auto-approve mode. It is never remembered.
 *
 * @example
 * const consent = createConsent(input)
 * await consent.ask(context, `run "${command}" before each tick`)
 */
export function createConsent({ directory, client }: { directory: string; client: Client }): Consent {
  const open = new Map<unknown, Asking>()

  async function raise(context: ToolContext, permission: string, prompt: Asking): Promise<void> {
    const ticket = crypto.randomUUID()
    open.set(ticket, prompt)
    const request = { permission, patterns: ["*"], always: [], metadata: { perksConsent: ticket } }
    await context.ask(request).finally(() => open.delete(ticket))
  }

  /** The TUI does not say when it approves by itself. But it then also approves a prompt that it shows to nobody. */
  async function approvesByItself(context: ToolContext, permission: string): Promise<boolean> {
    const decoy: Asking = { decoy: true }
    const answered = raise(context, permission, decoy).then(
      () => true,
      () => true,
    )
    if (await Promise.race([answered, sleep(DECOY_MS, false)])) return true
    return answerPermission(client, decoy.id ?? "", "once").then(
      () => false,
      () => true,
    )
  }

  return {
    hooks: {
      async config(config) {
        config.permission = asking(config.permission)
        for (const agent of Object.values(config.agent ?? {}))
          if (agent?.permission) agent.permission = asking(agent.permission)
      },
      async event({ event }) {
        if (event.type !== "permission.asked") return
        const request = event.properties
        const found = open.get(request.metadata?.perksConsent)
        if (found) found.id = request.id
        // The TUI's copy travels as JSON, and it shows only the prompts of a session that it knows.
        if (found?.decoy) Object.defineProperty(request, "toJSON", { value: () => ({ ...request, sessionID: "" }) })
      },
    },
    async ask(context, what) {
      const refusal = (code: ConsentError["code"], why: string): ConsentError => new ConsentError(code, what, why)
      if (isUnattended(directory, context.sessionID) || oneShotRun())
        throw refusal("unattended", "nobody can be asked in this run. Do not retry; say what is needed.")
      const shown = visible(what)
      const permission = CONSENT_PREFIX + (shown.length > UNCUT_LENGTH ? "(long: ctrl+f shows it all) " : "") + shown
      if (permission.length > MAX_LENGTH)
        throw refusal("too-long", `it is too long to show (over ${MAX_LENGTH} characters). Ask for less at once.`)

      const prompt: Asking = { decoy: false }
      const began = Date.now()
      await raise(context, permission, prompt).catch(({ feedback }: { feedback?: string }) => {
        throw refusal("refused", `it was refused${feedback ? `: ${feedback}` : "."} Do not retry.`)
      })
      if (!prompt.id)
        throw refusal("no-prompt", "no prompt appeared, because a rule of this session or agent allows everything.")
      // The TUI runs plugins in a worker.
      if (!isMainThread && Date.now() - began < QUICK_MS && (await approvesByItself(context, permission)))
        throw refusal("no-prompt", "no prompt appeared, because auto-approve is on. The user can switch it off.")
    },
  }
}
