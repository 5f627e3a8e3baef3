import { messageOf } from "@agent-perks/system"
import type { SQS } from "@aws-sdk/client-sqs"
import { digest, identityOf, type Log, labelOf, type TakeNext, type Tracked } from "../delivery.ts"
import { asDeadLetter, decode, encode, isTooLarge, type Message } from "./message.ts"
import type { SqsSettings } from "./sqs-client.ts"
import type { Store } from "./store.ts"

/** Receives one message, and keeps it invisible to other workers until its lease ends. */
export function takeFromSqs(sqs: SQS, settings: SqsSettings, store: Store, log: Log): TakeNext {
  const { url: QueueUrl, dead_letter_url: deadLetters, visibility_seconds: visibility } = settings
  const sendToDeadLetters = async (message: Message): Promise<unknown> =>
    deadLetters && sqs.sendMessage({ QueueUrl: deadLetters, ...message })
  function encodeForRedrive(dead: Tracked): Message {
    const { delivery, progress } = asDeadLetter(dead)
    return encode(delivery, progress)
  }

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
        `SQS message ${MessageId} is not a delivery that this release can read. It ${deadLetters ? "goes to the dead-letter queue" : "stays in the queue"}.`,
      )
      if (
        await sendToDeadLetters({
          MessageBody: Body,
          MessageGroupId: "unreadable",
          MessageDeduplicationId: digest(Body),
        })
      )
        await remove()
      return undefined
    }
    const { delivery } = sent
    const receiveCount = Number(message.Attributes?.ApproximateReceiveCount ?? 1)
    const local = store
      .list({ id: delivery.id, route: delivery.route, limit: 1 })
      .find((stored) => stored.delivery.id === delivery.id && stored.delivery.replayedAt === delivery.replayedAt)
    if (local?.state === "done" || local?.state === "cancelled") return void (await remove())
    // Another intake may have accepted the same id again, which is a delivery of its own.
    const known = local && identityOf(local.delivery) === identityOf(delivery) ? local : undefined
    // It has died here, and only its dead-lettering failed, so just that step is repeated.
    if (known?.state === "dead") {
      await sendToDeadLetters(encodeForRedrive(known))
      return void (await remove())
    }

    // The receive count is the only record of attempts on other machines.
    const hasReply = sent.progress.stage === "post"
    const refusals = hasReply ? 0 : (known?.progress.refusals ?? 0)
    const failures = sent.progress.failures + Math.max(0, receiveCount - 1 - refusals)
    const furthest = known && (!hasReply || known.progress.stage === "post") ? known : sent
    const progress = { ...furthest.progress, failures }
    const stored = store.adopt(delivery, progress)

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
          (error) => log("warn", `${labelOf(delivery)}: cannot extend its visibility. ${messageOf(error)}`),
        )
      },
      (visibility * 1000) / 3,
    )

    return {
      delivery,
      progress,
      lost: lost.signal,
      save: (next) => store.update(stored, "taken", next),
      release: async () => clearInterval(heartbeat),
      async retry(next, delayMs) {
        clearInterval(heartbeat)
        store.update(stored, "queued", next)
        if (lost.signal.aborted) return
        if (next.stage !== "post" || hasReply) return void (await hideFor(Math.ceil(delayMs / 1000)))
        // The reply is put in a new message, so that the next worker can post it without running the agent again.
        try {
          await sqs.sendMessage({ QueueUrl, ...encode(delivery, next) })
        } catch (error) {
          if (!isTooLarge(error)) throw error
          // This machine's store still has the reply.
          return void (await hideFor(Math.ceil(delayMs / 1000)))
        }
        await remove()
      },
      async finish(next, state) {
        clearInterval(heartbeat)
        store.update(stored, state, next)
        try {
          if (state === "dead") await sendToDeadLetters(encodeForRedrive({ delivery, progress: next }))
          await remove()
        } catch (error) {
          log(
            "warn",
            `${labelOf(delivery)}: cannot delete it from the queue, so it will be received again. ${messageOf(error)}`,
          )
        }
      },
    }
  }
}
