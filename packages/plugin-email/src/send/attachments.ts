import type { Readable } from "node:stream"
import { messageOf, withDeadline } from "@agent-perks/system"
import { awsClientOptions } from "@agent-perks/system/aws"
import { S3 } from "@aws-sdk/client-s3"
import { type Email, Undeliverable } from "../message.ts"
import type { Settings } from "../settings.ts"

const DOWNLOAD_MS = 300_000

export interface File {
  filename: string
  content: Buffer
}

/** Downloads an email's attachments, and stops as soon as their total size exceeds `maxAttachmentBytes`. */
export async function fetchAttachments(settings: Settings, attachments: Email["attachments"]): Promise<File[]> {
  const { region, endpoint } = settings.s3
  const options = awsClientOptions({
    queueUrl: settings.sqs?.queueUrl,
    region: region ?? settings.sqs?.region,
    endpoint,
  })
  const s3 = new S3({ ...options, forcePathStyle: Boolean(endpoint), followRegionRedirects: true })
  const limit = settings.maxAttachmentBytes
  let total = 0

  async function download(Bucket: string, Key: string): Promise<Buffer> {
    const chunks: Buffer[] = []
    for await (const chunk of (await s3.getObject({ Bucket, Key })).Body as Readable) {
      total += chunk.length
      if (total > limit)
        throw new Undeliverable(`the files exceed the limit of ${limit} bytes (email.maxAttachmentBytes)`)
      chunks.push(chunk)
    }
    return Buffer.concat(chunks)
  }

  try {
    const files: File[] = []
    for (const { bucket, key, name } of attachments) {
      const content = await withDeadline(download(bucket, key), DOWNLOAD_MS, "it takes too long").catch((error) => {
        const permanent = error instanceof Undeliverable || error.$metadata?.httpStatusCode === 404
        throw new (permanent ? Undeliverable : Error)(`Cannot attach s3://${bucket}/${key}: ${messageOf(error)}`)
      })
      files.push({ filename: name, content })
    }
    return files
  } finally {
    s3.destroy()
  }
}
