import type { Checks, Finding, Recommend } from "@agent-perks/config"
import { messageOf, withDeadline } from "@agent-perks/system"
import { SETUP_HELP, transportOf, whatIsMissing } from "./send/transport.ts"
import { type Settings, settingsSchema } from "./settings.ts"

async function checkQueue(settings: Settings, url: string): Promise<Finding[]> {
  const { waiting, hasDeadLetters } = await (await import("./send/queue.ts")).openQueue(settings, url).inspect()
  const reached: Finding = { level: "ok", message: `The email queue holds about ${waiting} messages` }
  if (hasDeadLetters) return [reached]
  const message = "The email queue has no dead-letter queue, so an undeliverable email is retried until it expires"
  return [reached, { level: "warning", message, fix: "Give the queue a redrive policy." }]
}

async function checkServer(settings: Settings, url: string): Promise<Finding[]> {
  const mailer = (await import("./send/smtp.ts")).openMailer(settings, url)
  await mailer.verify()
  return [{ level: "ok", message: `The mail server ${mailer.server} accepts our connection` }]
}

function runCheck(check: Promise<Finding[]>, key: string): Promise<Finding[]> {
  return withDeadline(check, 10_000, `The server in ${key} does not answer`).catch((error) => [
    { level: "error", message: messageOf(error), fix: `Check ${key} and its credentials.` },
  ])
}

export const checks: Checks = async (config, options) => {
  const settings = config.section("email", settingsSchema, options)
  if (!transportOf(settings))
    return [{ level: "warning", message: `No email can be sent. ${whatIsMissing(settings)}`, fix: SETUP_HELP }]
  const findings = await Promise.all([
    settings.sqs ? runCheck(checkQueue(settings, settings.sqs.queueUrl), "email.sqs") : [],
    settings.smtp ? runCheck(checkServer(settings, settings.smtp), "email.smtp") : [],
  ])
  return findings.flat()
}

export const recommend: Recommend = async ({ env }) => {
  const variable = ["SMTP_URL", "SMTP_HOST"].find((name) => env[name])
  return variable && `${variable} is set, so there is a mail server to send reports through`
}
