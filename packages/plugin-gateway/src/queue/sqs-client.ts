import { SQS } from "@aws-sdk/client-sqs"
import type { Settings } from "../settings.ts"

export type SqsSettings = NonNullable<Settings["queue"]>

/** Credentials come from the AWS client's usual sources. */
export function connect({ url, region, endpoint }: SqsSettings): SQS {
  return new SQS({
    region: region ?? /^https:\/\/sqs\.([a-z0-9-]+)\./.exec(url)?.[1],
    endpoint,
    useQueueUrlAsEndpoint: false,
    requestHandler: { connectionTimeout: 5000, requestTimeout: 30_000, throwOnRequestTimeout: true },
  })
}

/** The approximate number of messages that are waiting or being processed. */
export async function depthOf(sqs: SQS, QueueUrl: string): Promise<number> {
  const AttributeNames = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"] as const
  const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: [...AttributeNames] })
  return AttributeNames.reduce((sum, name) => sum + Number(Attributes?.[name] ?? 0), 0)
}
