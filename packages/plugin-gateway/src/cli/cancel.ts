import { runContext } from "@agent-perks/builtin"
import { print } from "@agent-perks/system/cli"
import { cancelRow } from "../history.ts"
import { findOne } from "../queue/replay.ts"
import type { SqsSettings } from "../queue/sqs-client.ts"
import { Store } from "../queue/store.ts"
import { loadProjectSetup, logToTerminal } from "./terminal.ts"

interface Filter {
  id?: string
  route?: string
}

/** SQS can delete only what it has handed out. So every message is received, and those that stay are then put back. */
async function dropFromSqs(queue: SqsSettings, { id, route }: Filter): Promise<string[]> {
  const [{ connect }, { decode }] = await Promise.all([import("../queue/sqs-client.ts"), import("../queue/message.ts")])
  const [sqs, QueueUrl] = [connect(queue), queue.url]
  const [dropped, kept]: [string[], (string | undefined)[]] = [[], []]
  for (let more = true; more; ) {
    const { Messages = [] } = await sqs.receiveMessage({
      QueueUrl,
      MaxNumberOfMessages: 10,
      WaitTimeSeconds: 1,
      VisibilityTimeout: 600,
    })
    more = Messages.length > 0
    for (const { Body = "", ReceiptHandle } of Messages) {
      const delivery = decode(Body)?.delivery
      const fits = delivery && (id ?? delivery.id) === delivery.id && (route ?? delivery.route) === delivery.route
      if (fits) await sqs.deleteMessage({ QueueUrl, ReceiptHandle })
      if (fits) dropped.push(delivery.id)
      else kept.push(ReceiptHandle)
    }
  }
  for (const ReceiptHandle of kept) await sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 })
  return dropped
}

export async function cancel(
  given: string | undefined,
  { route, json }: { route?: string; json?: boolean },
): Promise<void> {
  if (runContext(process.env).unattended) throw new Error("An unattended run cannot cancel deliveries.")
  const setup = await loadProjectSetup()
  const { folder, settings } = setup
  const store = new Store(folder, logToTerminal)
  const filter: Filter = given === undefined ? { route } : findOne(store, given, route).delivery
  const local = store.cancel(filter)
  store.close()
  for (const stored of local) await cancelRow(setup, stored)

  const remote = settings.queue ? await dropFromSqs(settings.queue, filter) : []
  const cancelled = [...new Set([...local.map(({ delivery }) => delivery.id), ...remote])]
  print({ cancelled }, json, () =>
    cancelled.length === 0
      ? "Nothing was queued. To end a delivery that is running, see `perks ps` and `perks stop`."
      : `Cancelled ${cancelled.length}. \`perks gateway replay <id>\` queues one again.`,
  )
}
