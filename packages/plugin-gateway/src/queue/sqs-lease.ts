import { messageOf } from "@agent-perks/system"
import type { SQS } from "@aws-sdk/client-sqs"
import { digest, type Job, type Log, labelOf, type Progress, type Take } from "../job.ts"
import { decode, encode, type Message } from "./message.ts"
import type { SqsSettings } from "./sqs-client.ts"
import type { Store } from "./store.ts"

/** Takes one message, and keeps it invisible to other workers until it is settled. */
export function takeFromSqs(sqs: SQS, settings: SqsSettings, store: Store, log: Log): Take {
  const { url: QueueUrl, dead_letter_url: deadLetters, visibility_seconds: visibility } = settings
  const bury = async (message: Message): Promise<unknown> =>
    deadLetters && sqs.sendMessage({ QueueUrl: deadLetters, ...message })
  const afresh = (job: Job, progress: Progress): Message => encode(job, { ...progress, failures: 0, crashes: 0 })

  return async function take(abortSignal) {
    const { Messages: [message] = [] } = await sqs.receiveMessage(
      {
        QueueUrl,
        WaitTimeSeconds: 20,
        VisibilityTimeout: visibility,
        MessageSystemAttributeNames: ["ApproximateReceiveCount"],
      },
      { abortSignal },
    )
    if (!message) return undefined
    const { ReceiptHandle, Body = "", MessageId } = message
    const remove = (): Promise<unknown> => sqs.deleteMessage({ QueueUrl, ReceiptHandle })
    const hideFor = (VisibilityTimeout: number): Promise<unknown> =>
      sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout })

    const sent = decode(Body)
    if (!sent) {
      log(
        "warn",
        `SQS message ${MessageId} is no delivery of this release. It is ${deadLetters ? "dead" : "left there"}.`,
      )
      if (await bury({ MessageBody: Body, MessageGroupId: "unreadable", MessageDeduplicationId: digest(Body) }))
        await remove()
      return undefined
    }
    const { job } = sent
    const receipts = Number(message.Attributes?.ApproximateReceiveCount ?? 1)
    const here = store
      .list({ id: job.id, route: job.route, limit: 1 })
      .find((delivery) => delivery.job.id === job.id && delivery.job.replayedAt === job.replayedAt)
    if (here?.state === "done") return void (await remove())
    // A redriven message carries its outcome. One without it died here, and only its burial failed.
    if (here?.state === "dead" && sent.progress.outcome === undefined && receipts > 1) {
      await bury(afresh(job, here.progress))
      return void (await remove())
    }

    // Tries on other machines are known only by the count of receipts.
    const failures = (sent.progress.failures ?? 0) + receipts - 1
    const progress = { ...here?.progress, ...sent.progress, failures }
    const delivery = store.adopt(job, progress)

    const lost = new AbortController()
    let heldUntil = Date.now() + visibility * 1000
    const heartbeat = setInterval(
      () => {
        const now = Date.now()
        if (now > heldUntil) lost.abort()
        hideFor(visibility).then(
          () => {
            heldUntil = now + visibility * 1000
          },
          (error) => log("warn", `${labelOf(job)}: cannot extend its visibility. ${messageOf(error)}`),
        )
      },
      (visibility * 1000) / 3,
    )

    return {
      job,
      progress,
      lost: lost.signal,
      save: (next) => store.update(delivery, "taken", next),
      release: async () => clearInterval(heartbeat),
      async retry(next, delayMs) {
        clearInterval(heartbeat)
        store.update(delivery, "queued", next)
        if (lost.signal.aborted) return
        if (next.reply === undefined || sent.progress.reply !== undefined)
          return void (await hideFor(Math.ceil(delayMs / 1000)))
        // The reply goes into the queue, so that whoever gets it next need not run the agent.
        await sqs.sendMessage({ QueueUrl, ...encode(job, next) })
        await remove()
      },
      async finish(next, state) {
        clearInterval(heartbeat)
        store.update(delivery, state, next)
        try {
          if (state === "dead") await bury(afresh(job, next))
          await remove()
        } catch (error) {
          // It has ended here all the same, and must get its record and its alert.
          log("warn", `${labelOf(job)}: cannot take it off the queue, so it will come again. ${messageOf(error)}`)
        }
      },
    }
  }
}
