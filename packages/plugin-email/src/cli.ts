import { integerFlag } from "@agent-perks/system/flags"
import { Command } from "commander"

export function command(): Command {
  const email = new Command().description("Preview an email, or drain the queue to SMTP")
  email
    .command("preview")
    .description("write the HTML that a Markdown file would be sent as")
    .argument("<file.md>", "the body")
    .option("--out <file>", "where to write it, or - for standard output (default: <file>.email.html)")
    .option("--subject <text>", "the page's title (default: the file's name)")
    .option("--firstname <name>", "greet this person")
    .option("--cta-url <url>", "add a button")
    .option("--cta-label <text>", "the button's text")
    .option("--json", "print JSON, with the plain-text part")
    .action(async (file, flags) => (await import("./cli/preview.ts")).preview(file, flags))
  email
    .command("worker")
    .description("send what is in email.sqs through email.smtp, until stopped")
    .option("--once", "stop when the queue is empty, and exit with 1 if an email failed")
    .option("--concurrency <count>", "emails to send at the same time", integerFlag(1, 99), 4)
    .option("--json", "print one line of JSON for each email")
    .action(async (flags) => (await import("./cli/worker.ts")).worker(flags))
  return email
}
