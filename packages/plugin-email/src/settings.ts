import { z } from "zod"
import { isAddress, line } from "./fields.ts"

export interface Mailbox {
  name?: string
  address: string
}

function mailboxOf(text: string): Mailbox {
  const [, name, address = text] = /^([^<>]*)<([^<>]*)>$/.exec(text.trim()) ?? []
  return { name: name?.trim().replace(/^"(.*)"$/, "$1") || undefined, address: address.trim() }
}

function isSmtpUrl(text: string): boolean {
  const url = URL.parse(text)
  if (!url?.hostname || !/^smtps?:$/.test(url.protocol)) return false
  // An unescaped / ? or # in the password ends the hostname early, so part of the login would be sent to DNS.
  return !(url.pathname + url.search + url.hash).includes("@")
}

const httpUrl = z.url({ protocol: /^https?$/ })
const service = {
  region: z.string().min(1).optional().describe("The AWS region. Default: the queue's, else the AWS client's own"),
  endpoint: httpUrl.optional().describe("The address of a compatible service to use in place of AWS"),
}

const brand = z.strictObject({
  name: line(100).min(1).optional().describe("Shown in the heading and footer, and as the sender's name"),
  color: z
    .string()
    .regex(/^#[\da-f]{6}$/i, "give six hex digits, such as #4f46e5")
    .optional()
    .describe("The colour of the top bar and the button"),
  footer: z.string().max(1000).optional().describe("Plain text under the message"),
})

export const settingsSchema = z.strictObject({
  smtp: z
    .string()
    .refine(
      // An unset {env:…} is empty. Allowing that lets the worker and machines that only queue share a config.
      (text) => text === "" || isSmtpUrl(text),
      "give a URL such as smtps://user:password@host:465, with any / ? # or @ in the login percent-encoded",
    )
    .optional()
    .describe("The mail server, as an smtp:// or smtps:// URL"),
  from: line(400)
    .refine((text) => isAddress(mailboxOf(text).address), 'give an address, or "Name <address>"')
    .transform(mailboxOf)
    .optional()
    .describe('The default sender: an address, or "Name <address>"'),
  sqs: z
    .strictObject({ queueUrl: httpUrl.describe("The SQS queue, standard or FIFO"), ...service })
    .optional()
    .describe("Queue emails for `perks email worker`, instead of sending them directly"),
  s3: z.strictObject(service).prefault({}).describe("Where attachments are fetched from"),
  allow: z
    .array(
      z
        .string()
        .trim()
        .regex(
          /^(?:[^\s@<>,]*@[^\s@<>,]+|s3:\/\/[a-z\d.*-]+|[a-z\d*-]+)$/i,
          "give name@example.com, *@example.com or s3://bucket",
        ),
    )
    .default([])
    .describe("Recipients, senders and buckets that need no consent. * stands for any characters"),
  brand: z
    .union([line(100).min(1), brand], "give a name, or an object with only the texts name, color and footer")
    .transform((given): z.output<typeof brand> => (typeof given === "string" ? { name: given } : given))
    .prefault({})
    .describe("A name, or { name, color, footer }"),
  maxAttachmentBytes: z.int().min(1).default(18_000_000).describe("The most that one email's files may hold together"),
  maxPerHour: z.int().min(1).default(100).describe("The most emails that one OpenCode sends for a project in an hour"),
})

export type Settings = z.output<typeof settingsSchema>
