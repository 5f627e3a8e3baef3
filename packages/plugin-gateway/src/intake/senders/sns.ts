import { verify } from "node:crypto"
import { isObject } from "@agent-perks/system"
import { HttpError } from "../../delivery.ts"
import { nonEmpty, parseJson, textAt } from "../event.ts"
import { parseExact } from "../exact-json.ts"
import type { Sender } from "./signatures.ts"

type Envelope = Record<string, string | undefined>

const NOTIFICATION = ["Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"]
const CONFIRMATION = ["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"]
const ALGORITHMS = new Map([
  ["1", "sha1"],
  ["2", "sha256"],
])
/** Older messages are rejected. This is longer than SNS retries, and shorter than ids are kept for deduplication. */
const MAX_AGE_MS = 24 * 3_600_000

function tryParseJson(text: string): unknown {
  try {
    return parseExact(text)
  } catch {
    return undefined
  }
}

function signedFields(message: unknown): Envelope {
  const fields = textAt(message, "Type") === "Notification" ? NOTIFICATION : CONFIRMATION
  return Object.fromEntries(
    fields.map((name) => [name, textAt(message, name)]).filter(([, text]) => text !== undefined),
  )
}

/** The URL, if it is on the SNS host of the topic's own region. A looser pattern would admit S3 buckets. */
function trustedSnsUrl(address: string | undefined, topic: string, path: RegExp): URL | undefined {
  const [, partition, , region] = topic.split(":")
  const origin = `https://sns.${region}.amazonaws.com${partition === "aws-cn" ? ".cn" : ""}`
  const url = URL.parse(address ?? "")
  return url?.href.startsWith(`${origin}/`) && path.test(url.href.slice(origin.length)) ? url : undefined
}

async function download(url: URL): Promise<string> {
  const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(10_000) })
  if (!response.ok) throw new Error(`${url.host} answered ${response.status}`)
  return response.text()
}

export function createSns(get: (url: URL) => Promise<string> = download): Sender {
  // This cache needs no eviction, because only certificates downloaded from AWS enter it.
  const certificates = new Map<string, string>()
  return {
    async verify({ body }, { topics }) {
      const message = tryParseJson(body.toString())
      const signed = signedFields(message)
      const topic = topics.find((arn) => arn === signed.TopicArn)
      const url =
        topic && trustedSnsUrl(textAt(message, "SigningCertURL"), topic, /^\/SimpleNotificationService-\w+\.pem$/)
      const algorithm = ALGORITHMS.get(textAt(message, "SignatureVersion") ?? "1")
      if (!url || !algorithm || !(Date.now() - Date.parse(signed.Timestamp ?? "") < MAX_AGE_MS)) return false
      // A failed download throws, and so gives a 500, which SNS retries. SNS would not retry a 401.
      const certificate = certificates.get(url.href) ?? (await get(url))
      certificates.set(url.href, certificate)
      const text = Object.entries(signed).map(([name, value]) => `${name}\n${value}\n`)
      const signature = Buffer.from(textAt(message, "Signature") ?? "", "base64")
      return verify(algorithm, Buffer.from(text.join("")), certificate, signature)
    },
    read({ body }) {
      const signed = signedFields(parseJson(body.toString()))
      // `Message` is unwrapped, so that an EventBridge event has the same payload through SNS as when sent directly.
      const inner = tryParseJson(signed.Message ?? "")
      return {
        id: signed.MessageId,
        payload: isObject(inner) ? inner : signed,
        names: nonEmpty(textAt(inner, "detail-type"), signed.Type),
        handshakeResponse: signed.Type === "Notification" ? undefined : { status: "confirmed" },
      }
    },
    async confirm({ body }) {
      const { Type, SubscribeURL, TopicArn = "" } = signedFields(parseJson(body.toString()))
      if (Type !== "SubscriptionConfirmation") return
      const url = trustedSnsUrl(SubscribeURL, TopicArn, /^\/\?Action=ConfirmSubscription&/)
      if (!url) throw new HttpError(400, "SubscribeURL is not on the topic's SNS host.")
      await get(url)
    },
  }
}
