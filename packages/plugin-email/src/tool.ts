import { type ToolDefinition, tool } from "@agent-perks/core"
import { brandOf } from "./brand.ts"
import { argumentsFor } from "./request.ts"
import { SETUP_HELP, transportOf, whatIsMissing } from "./send/transport.ts"
import { approve, type Trust } from "./trust/approve.ts"

const HOUR_MS = 3_600_000

const DESCRIPTION =
  "Emails a Markdown body. Ask for the address if not given; never guess. firstname adds a greeting, cta_url a button."

export function sendEmailTool(trust: Trust): ToolDefinition {
  const { registry, settings } = trust
  const transport = transportOf(settings)
  let recent: number[] = []

  function countTowardsHourlyLimit(): void {
    recent = recent.filter((time) => Math.abs(Date.now() - time) < HOUR_MS)
    if (recent.length >= settings.maxPerHour)
      throw new Error(`Not sent: the limit is ${settings.maxPerHour} emails an hour (email.maxPerHour). Do not retry.`)
    recent.push(Date.now())
  }

  return tool({
    description: DESCRIPTION,
    args: argumentsFor(brandOf(settings)),
    async execute(request, context) {
      if (!transport)
        throw new Error(`Not sent. ${whatIsMissing(settings)} Tell the user this: ${SETUP_HELP} Then restart OpenCode.`)
      const { compose } = await import("./compose.ts")
      const mask = async (text: string): Promise<string> =>
        (await registry.redactor?.mask(text, context.sessionID)) ?? text
      // The email is validated first, so that the user is never asked to approve one that cannot be sent.
      const { email, warnings } = await compose(settings, request, mask)
      const send = transport.prepare(email)
      await approve(trust, context, request)
      context.abort.throwIfAborted()
      countTowardsHourlyLimit()

      const id = await send()
      const { status } = transport
      const title = `Email to ${email.to} ${status}`
      const next = status === "queued" ? "It is not delivered yet: a worker sends it." : "The mail server accepted it."
      return { title, output: [`${title}, with id ${id}.`, next, ...warnings].join(" "), metadata: { id, status } }
    },
  })
}
