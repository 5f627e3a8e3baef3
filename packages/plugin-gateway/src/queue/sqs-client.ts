import { awsClientOptions } from "@agent-perks/system/aws"
import { SQS } from "@aws-sdk/client-sqs"
import type { Settings } from "../settings.ts"

export type SqsSettings = NonNullable<Settings["queue"]>

export function connect({ url, region, endpoint }: SqsSettings): SQS {
  return new SQS({ ...awsClientOptions({ region, endpoint, queueUrl: url }), useQueueUrlAsEndpoint: false })
}

/** The approximate number of messages that are waiting or being processed. */
export async function depthOf(sqs: SQS, QueueUrl: string): Promise<number> {
  const AttributeNames = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"] as const
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: [...AttributeNames] })
  return AttributeNames.reduce((sum, name) => sum + Number(Attributes?.[name] ?? 0), 0)
}
