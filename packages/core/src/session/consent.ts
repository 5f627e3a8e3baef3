import type { ToolContext } from "../tool.ts"
import type { Hooks } from "../types/hooks.ts"
import { isUnattended } from "./board.ts"
import { CONSENT_PREFIX, oneShotRun } from "./permission.ts"

/** Longer than this, a prompt would not fit on the screen, and a person would approve what they cannot see. */
const MAX_LENGTH = 1500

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

/**
 * Asks a person through the host's permission prompt. The answer is no if none appeared, if the run is unattended, or
 * under `opencode run`. It is never remembered.
 *
 * @example
 * const consent = createConsent(input)
 * await consent.ask(context, `run "${command}" before each tick`)
 */
export function createConsent({ directory }: { directory: string }): Consent {
  const appeared = new Map<unknown, boolean>()
  return {
    hooks: {
      async config(config) {
        config.permission = asking(config.permission)
        for (const agent of Object.values(config.agent ?? {}))
          if (agent?.permission) agent.permission = asking(agent.permission)
      },
      async event({ event }) {
        if (event.type !== "permission.asked") return
        const ticket = event.properties.metadata?.perksConsent
        if (appeared.has(ticket)) appeared.set(ticket, true)
      },
    },
    async ask(context, what) {
      if (isUnattended(directory, context.sessionID) || oneShotRun())
        throw new ConsentError("unattended", what, "nobody can be asked in this run. Do not retry; say what is needed.")
      const permission = CONSENT_PREFIX + visible(what)
      if (permission.length > MAX_LENGTH)
        throw new ConsentError(
          "too-long",
          what,
          `it is too long to show (over ${MAX_LENGTH} characters). Ask for less at once.`,
        )
      const ticket = crypto.randomUUID()
      appeared.set(ticket, false)
      try {
        await context
          .ask({ permission, patterns: ["*"], always: [], metadata: { perksConsent: ticket } })
          .catch((error) => {
            const feedback = (error as { feedback?: string }).feedback
            throw new ConsentError("refused", what, `it was refused${feedback ? `: ${feedback}` : "."} Do not retry.`)
          })
        if (!appeared.get(ticket))
          throw new ConsentError(
            "no-prompt",
            what,
            "no prompt appeared, because a permission rule of this session or agent allows everything.",
          )
      } finally {
        appeared.delete(ticket)
      }
    },
  }
}
