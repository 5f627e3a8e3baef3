import { join } from "node:path"
import { serve } from "@agent-perks/testkit"
import { heading, sampleProject, say } from "../stage.ts"

const EMAIL = join(import.meta.dirname, "../../packages/plugin-email/src")

export default async function email(): Promise<void> {
  // The stand-in servers are test code, which has no types.
  const { AWS_ENV, sending, startAws, startSmtp } = await import(join(EMAIL, "servers.fixture.ts"))
  await using aws = await startAws()
  await using smtp = await startSmtp()
  const settings = { sqs: await aws.queue(), s3: aws.service, smtp: smtp.url, from: "Acme <agent@example.com>" }
  await using project = await sampleProject({ "tfcode.json": { perks: { email: true }, email: settings } })
  await aws.put("night.csv", "job,result\ntests,passed\n")
  Object.assign(project.env, AWS_ENV, { PERKS_UNATTENDED: "1" })

  heading("Unattended, the agent mails whom you named, and nobody else")
  const opencode = await serve(project)
  const prompt = "Mail sam@example.com the night's report, with s3://build-reports/night.csv"
  const { requests } = await opencode.prompt(prompt, [
    sending({ to: "stranger@example.org" }),
    sending({ to: "sam@example.com", s3_bucket: "build-reports", file_s3_keys: ["night.csv"] }),
  ])
  say("you write", prompt)
  for (const [index, to] of ["stranger@example.org", "sam@example.com"].entries()) {
    say("model mails", to)
    say("model is sent", requests[index + 1]?.last ?? "")
  }

  project.env.PERKS_UNATTENDED = ""
  const worker = await project.spawn([process.execPath, join(EMAIL, "bin.ts"), "worker", "--once"]).exited
  say("worker", worker.stdout)
  const [{ from, subject, attachments }] = smtp.inbox
  say("inbox", `"${subject}" from ${from.name}, with ${attachments[0].filename}`)
}
