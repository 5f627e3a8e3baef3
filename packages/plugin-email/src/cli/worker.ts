import { runContext } from "@agent-perks/builtin"
import { plain } from "@agent-perks/system"
import { stopSignal } from "@agent-perks/system/cli"
import { declaration } from "../declaration.ts"
import { drain, type Report } from "../send/worker.ts"
import { settingsHere } from "./settings-here.ts"

function describe({ status, id, to, reason, seconds }: Report): string {
  const words = [status, id, to && `to ${to}`, seconds && `(next try in ${seconds} s)`].filter(Boolean).join(" ")
  return plain(reason ? `${words}: ${reason}` : words).replaceAll("\n", " ")
}

export async function worker(flags: { once?: boolean; concurrency: number; json?: boolean }): Promise<void> {
  if (runContext(process.env).unattended) throw new Error("An unattended run cannot start the email worker.")
  const { config, settings } = await settingsHere()
  const { perk, source } = config.builtin(declaration.perk)
  if (perk === false) throw new Error(`Email is switched off in ${source}.`)
  const { sqs, smtp, from } = settings
  if (!sqs || !smtp || !from) {
    const missing = [!sqs && "email.sqs.queueUrl", !smtp && "email.smtp", !from && "email.from"].filter(Boolean)
    throw new Error(`The worker needs ${missing.join(" and ")} in tfcode.json.`)
  }

  const queue = (await import("../send/queue.ts")).openQueue(settings, sqs.queueUrl)
  const mailer = (await import("../send/smtp.ts")).openMailer(settings, smtp)
  // Both connections are checked first, so that wrong settings do not use up any message's attempts.
  await Promise.all([queue.inspect(), mailer.verify()])

  const signal = stopSignal()
  if (!flags.json) process.stdout.write(`Sending from ${sqs.queueUrl} through ${mailer.server}\n`)
  await drain({
    queue,
    mailer,
    signal,
    once: flags.once,
    concurrency: flags.concurrency,
    report(report) {
      const [time, failed] = [new Date().toISOString(), report.status !== "sent"]
      if (failed && flags.once) process.exitCode = 1
      if (flags.json) process.stdout.write(`${JSON.stringify({ time, ...report })}\n`)
      else process[failed ? "stderr" : "stdout"].write(`${time} ${describe(report)}\n`)
    },
  })
}
