import { messageOf } from "@agent-perks/system"
import { awsClientOptions } from "@agent-perks/system/aws"
import { SQS } from "@aws-sdk/client-sqs"
import type { Settings } from "../settings.ts"

export interface Received {
  id: string
  body: string
  /** How many times the message has been received, starting at 1. */
  attempt: number
  /** Makes the message invisible to all workers for `seconds` from now. */
  hide(seconds: number): Promise<unknown>
  remove(): Promise<unknown>
}

export interface Queue {
  /** Resolves to the message's id. */
  send(body: string): Promise<string>
  receive(waitSeconds: number, hideSeconds: number, signal: AbortSignal): Promise<Received | undefined>
  inspect(): Promise<{ waiting: number; hasDeadLetters: boolean }>
}

export function openQueue(settings: Settings, QueueUrl: string): Queue {
  const sqs = new SQS({ ...awsClientOptions({ ...settings.sqs }), useQueueUrlAsEndpoint: false })
  function rethrow(error: unknown): never {
    throw new Error(`The queue ${QueueUrl} failed: ${messageOf(error)}`, { cause: error })
  }

  return {
    async send(MessageBody) {
      // Each email gets its own FIFO group, so that one that keeps failing does not block the others.
      const unique = QueueUrl.endsWith(".fifo") ? crypto.randomUUID() : undefined
      const message = { QueueUrl, MessageBody, MessageGroupId: unique, MessageDeduplicationId: unique }
      return (await sqs.sendMessage(message).catch(rethrow)).MessageId as string
    },
    async receive(WaitTimeSeconds, VisibilityTimeout, abortSignal) {
      const { Messages: [message] = [] } = await sqs
        .receiveMessage(
          { QueueUrl, WaitTimeSeconds, VisibilityTimeout, MessageSystemAttributeNames: ["ApproximateReceiveCount"] },
          { abortSignal },
        )
        .catch(rethrow)
      if (!message) return undefined
      const handle = { QueueUrl, ReceiptHandle: message.ReceiptHandle }
      return {
        id: message.MessageId as string,
        body: message.Body ?? "",
        attempt: Number(message.Attributes?.ApproximateReceiveCount ?? 1),
        hide: (seconds) => sqs.changeMessageVisibility({ ...handle, VisibilityTimeout: seconds }).catch(rethrow),
        remove: () => sqs.deleteMessage(handle).catch(rethrow),
      }
    },
    async inspect() {
      const { Attributes = {} } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] }).catch(rethrow)
      const { ApproximateNumberOfMessages: ready = 0, ApproximateNumberOfMessagesNotVisible: hidden = 0 } = Attributes
      return { waiting: Number(ready) + Number(hidden), hasDeadLetters: Boolean(Attributes.RedrivePolicy) }
    },
  }
}
