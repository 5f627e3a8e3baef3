import { Command, InvalidArgumentError } from "commander"

function concurrency(text: string): number {
  if (!/^[1-9]\d?$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 99.")
  return Number(text)
}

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
    .option("--concurrency <count>", "emails under way at a time", concurrency, 4)
    .option("--json", "print one line of JSON for each email")
    .action(async (flags) => (await import("./cli/worker.ts")).worker(flags))
  return email
}
