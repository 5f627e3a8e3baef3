import { expect, setDefaultTimeout, test } from "bun:test"
import { generateKeyPairSync, sign } from "node:crypto"
import * as fc from "fast-check"
import { Webhook } from "standardwebhooks"
import Stripe from "stripe"
import { hex, SECRET } from "../../gateway.fixture.ts"
import { SENDERS } from "./index.ts"
import { createSns } from "./sns.ts"

setDefaultTimeout(120_000)

const request = (headers, body) => ({ headers: new Headers(headers), body: Buffer.from(body) })
const verifies = async (source, headers, body, secret = SECRET) =>
  SENDERS[source].verify(request(headers, body), { secret, topics: [] })
const read = (source, headers, body) => SENDERS[source].read(request(headers, body))
const now = (ago = 0) => String(Math.floor(Date.now() / 1000) - ago)
const BODY = '{"type":"thing.made","id":"evt_1","note":"é 🙂"}'
const WHSEC = `whsec_${Buffer.alloc(32, 7).toString("base64")}`

function standardHeaders(ago = 0, prefix = "webhook") {
  const signature = new Webhook(WHSEC).sign("msg_1", new Date(Number(now(ago)) * 1000), BODY)
  return {
    [`${prefix}-id`]: "msg_1",
    [`${prefix}-timestamp`]: now(ago),
    [`${prefix}-signature`]: `v1,AAAA ${signature}`,
  }
}

test("verifies GitHub's published example", async () => {
  const headers = { "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17" }
  expect(await verifies("auto", headers, "Hello, World!", "It's a Secret to Everybody")).toBe(true)
  expect(await verifies("auto", headers, "Hello, World! ", "It's a Secret to Everybody")).toBe(false)
})

test("no source takes an unsigned request, or the empty signatures of a Gitea with no secret", async () => {
  const empty = {
    "x-gitea-signature": "",
    "x-forgejo-signature": "",
    "x-hub-signature-256": "sha256=",
    "x-gitlab-token": "",
  }
  for (const source of Object.keys(SENDERS))
    for (const headers of [{}, empty, { authorization: "Basic Og==" }])
      expect(await verifies(source, headers, BODY)).toBe(false)
})

test("no source takes, or throws on, made-up headers", async () => {
  const names = [
    "x-hub-signature-256",
    "x-gitea-signature",
    "x-gitlab-token",
    "webhook-signature",
    "stripe-signature",
    "x-slack-signature",
    "authorization",
    "x-webhook-signature",
  ]
  const value = fc
    .tuple(fc.constantFrom("", "sha256=", "v0=", "v1,", "Basic ", `t=${now()},v1=`), fc.string())
    .map((parts) => parts.join(""))
  const timely = { "webhook-id": "1", "webhook-timestamp": now(), "x-slack-request-timestamp": now() }
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...Object.keys(SENDERS)),
      fc.dictionary(fc.constantFrom(...names), value),
      fc.json(),
      async (source, headers, body) => {
        expect(await verifies(source, { ...timely, ...headers }, body, WHSEC)).toBe(false)
      },
    ),
    { seed: 1, numRuns: 500 },
  )
})

test("in a form, GitHub signs the body and Gitea the decoded field", async () => {
  const form = new URLSearchParams({ payload: BODY }).toString()
  expect(await verifies("auto", { "x-hub-signature-256": `sha256=${hex(form)}` }, form)).toBe(true)
  expect(
    await verifies("auto", { "x-gitea-signature": hex(BODY), "x-hub-signature-256": `sha256=${hex(BODY)}` }, form),
  ).toBe(true)
  expect(await verifies("forgejo", { "x-forgejo-signature": hex(BODY) }, BODY)).toBe(true)
  expect(read("auto", {}, form).payload).toEqual(JSON.parse(BODY))
})

test("signed JSON sent again as a form does not turn a stranger's text into the event", () => {
  const body = JSON.stringify({ title: "&payload=%7B%22forged%22%3A1%7D&" })
  expect(read("auto", { "content-type": "application/x-www-form-urlencoded" }, body).payload).toEqual(JSON.parse(body))
})

test("Gitea's events go by both their names", () => {
  const headers = {
    "x-github-event": "issue_comment",
    "x-gitea-event": "issue_comment",
    "x-gitea-event-type": "pull_request_comment",
  }
  expect(read("auto", headers, '{"action":"created"}').names).toEqual([
    "issue_comment",
    "pull_request_comment",
    "issue_comment.created",
    "pull_request_comment.created",
  ])
})

test("GitLab works with a signing token, and with a plain token beside unsigned webhook-id headers", async () => {
  expect(await verifies("auto", standardHeaders(), BODY, WHSEC)).toBe(true)
  const headers = {
    "x-gitlab-token": SECRET,
    "webhook-id": "one",
    "webhook-timestamp": now(),
    "x-gitlab-event": "Merge Request Hook",
    "x-gitlab-event-uuid": "shared",
  }
  expect(await verifies("auto", headers, BODY)).toBe(true)
  expect(await verifies("github", headers, BODY)).toBe(false)
  expect(read("auto", headers, '{"object_kind":"merge_request"}')).toMatchObject({
    id: "one",
    names: ["merge_request", "Merge Request Hook"],
  })
  expect(read("auto", { "x-gitlab-event-uuid": "shared" }, "[]").id).toBeNull()
})

test("Standard Webhooks: its own library's signatures, Svix's names, the time window and Ed25519", async () => {
  expect(await verifies("standard", standardHeaders(), BODY, WHSEC)).toBe(true)
  expect(await verifies("standard", standardHeaders(0, "svix"), BODY, WHSEC)).toBe(true)
  expect(await verifies("standard", { ...standardHeaders(), "webhook-id": "other" }, BODY, WHSEC)).toBe(false)
  for (const ago of [600, -600]) expect(await verifies("standard", standardHeaders(ago), BODY, WHSEC)).toBe(false)

  const { publicKey, privateKey } = generateKeyPairSync("ed25519")
  const raw = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url").toString("base64")
  const base = { "webhook-id": "1", "webhook-timestamp": now() }
  const signature = sign(null, Buffer.from(`1.${base["webhook-timestamp"]}.${BODY}`), privateKey).toString("base64")
  expect(await verifies("standard", { ...base, "webhook-signature": `v1a,${signature}` }, BODY, `whpk_${raw}`)).toBe(
    true,
  )
  const withPublicKey = new Webhook(raw).sign("1", new Date(base["webhook-timestamp"] * 1000), BODY)
  expect(await verifies("standard", { ...base, "webhook-signature": withPublicKey }, BODY, `whpk_${raw}`)).toBe(false)
})

test("Stripe: its own library's signatures, with the whole secret as the key", async () => {
  const signed = (ago, scheme) =>
    Stripe.webhooks.generateTestHeaderStringAsync({ payload: BODY, secret: WHSEC, timestamp: Number(now(ago)), scheme })
  expect(await verifies("stripe", { "stripe-signature": `${await signed(0)},v1=00` }, BODY, WHSEC)).toBe(true)
  expect(await verifies("stripe", { "stripe-signature": await signed(600) }, BODY, WHSEC)).toBe(false)
  expect(await verifies("stripe", { "stripe-signature": await signed(0, "v0") }, BODY, WHSEC)).toBe(false)
  expect(read("stripe", {}, BODY)).toMatchObject({ id: "evt_1", names: ["thing.made"] })
})

test("Slack: events, commands and the time window", async () => {
  const signed = (time) => ({
    "x-slack-request-timestamp": time,
    "x-slack-signature": `v0=${hex(`v0:${time}:${BODY}`)}`,
  })
  expect(await verifies("slack", signed(now()), BODY)).toBe(true)
  expect(await verifies("slack", signed(now(600)), BODY)).toBe(false)
  expect(read("slack", {}, '{"event_id":"E1","event":{"type":"app_mention"}}')).toMatchObject({
    id: "E1",
    names: ["app_mention"],
  })
  expect(read("slack", {}, "command=%2Fask&text=a+b&trigger_id=9")).toMatchObject({
    id: "9",
    names: ["/ask"],
    payload: { text: "a b" },
  })
})

test("EventBridge: an API key or Basic", async () => {
  for (const headers of [
    { "x-api-key": SECRET },
    { authorization: `Basic ${btoa(`aws:${SECRET}`)}` },
    { authorization: `Bearer ${SECRET}` },
  ])
    expect(await verifies("eventbridge", headers, BODY)).toBe(true)
  expect(await verifies("eventbridge", { "x-api-key": `${SECRET}x` }, BODY)).toBe(false)
  expect(await verifies("auto", { "x-api-key": SECRET }, BODY)).toBe(false)
})

test("generic: with and without a timestamp", async () => {
  const time = now()
  expect(await verifies("generic", { "x-webhook-signature": hex(BODY) }, BODY)).toBe(true)
  expect(
    await verifies("generic", { "x-webhook-signature-v2": hex(`${time}.${BODY}`), "x-webhook-timestamp": time }, BODY),
  ).toBe(true)
})

const TOPIC = "arn:aws:sns:us-west-2:123456789012:builds"
const HOST = "https://sns.us-west-2.amazonaws.com"
const keys = generateKeyPairSync("rsa", { modulusLength: 2048 })

/** The downloader is a stand-in, so nothing here makes a connection. */
function snsWith(fields = {}, unsigned = {}) {
  const fetched = []
  const sns = createSns(async (url) => fetched.push(url.href) && keys.publicKey.export({ type: "spki", format: "pem" }))
  const Message = JSON.stringify({ "detail-type": "Batch Job State Change", detail: { status: "FAILED" } })
  const signed = {
    Message,
    MessageId: "m1",
    Timestamp: new Date().toISOString(),
    TopicArn: TOPIC,
    Type: "Notification",
    ...fields,
  }
  const text = Object.keys(signed)
    .sort()
    .map((name) => `${name}\n${signed[name]}\n`)
  const Signature = sign(
    unsigned.SignatureVersion === "2" ? "sha256" : "sha1",
    Buffer.from(text.join("")),
    keys.privateKey,
  ).toString("base64")
  const incoming = request(
    {},
    JSON.stringify({
      ...signed,
      Signature,
      SignatureVersion: "1",
      SigningCertURL: `${HOST}/SimpleNotificationService-abc1.pem`,
      ...unsigned,
    }),
  )
  return { sns, fetched, incoming, verify: () => sns.verify(incoming, { secret: "", topics: [TOPIC] }) }
}

test("SNS: both versions, one download of the certificate, and an AWS Batch event unwrapped", async () => {
  const { sns, fetched, incoming, verify } = snsWith({ Subject: "Hello" })
  expect([await verify(), await verify(), fetched.length]).toEqual([true, true, 1])
  expect(await snsWith({}, { SignatureVersion: "2", Subject: null }).verify()).toBe(true)
  expect(await snsWith({}, { Message: "changed" }).verify()).toBe(false)
  expect(sns.read(incoming)).toMatchObject({
    id: "m1",
    names: ["Batch Job State Change", "Notification"],
    payload: { detail: { status: "FAILED" } },
  })
})

test("SNS: another topic, an old message or a certificate elsewhere is refused with no download", async () => {
  const elsewhere = [
    "https://sns.s3-us-west-2.amazonaws.com",
    "https://sns.eu-west-1.amazonaws.com",
    `${HOST}.example.com`,
    `${HOST}@example.com`,
    `${HOST}:444`,
    `${HOST}/x`,
    HOST.replace("https", "http"),
  ]
  const cases = [
    snsWith({ TopicArn: `${TOPIC}2` }),
    snsWith({ Timestamp: "2020-01-01T00:00:00Z" }),
    ...elsewhere.map((origin) => snsWith({}, { SigningCertURL: `${origin}/SimpleNotificationService-abc1.pem` })),
  ]
  for (const { verify, fetched } of cases) expect([await verify(), fetched]).toEqual([false, []])
})

test("SNS: a subscription is confirmed on the topic's own host alone", async () => {
  const confirmation = (origin) =>
    snsWith({
      Type: "SubscriptionConfirmation",
      Token: "t",
      SubscribeURL: `${origin}/?Action=ConfirmSubscription&Token=t`,
    })
  const good = confirmation(HOST)
  expect(await good.verify()).toBe(true)
  await good.sns.confirm(good.incoming)
  expect(good.fetched.at(-1)).toBe(`${HOST}/?Action=ConfirmSubscription&Token=t`)
  const bad = confirmation("https://example.com")
  await expect(bad.sns.confirm(bad.incoming)).rejects.toThrow("not on the topic's SNS host")
})
