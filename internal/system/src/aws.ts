interface AwsSettings {
  region?: string
  endpoint?: string
  /** An SQS queue's URL, which names the region when `region` is not set. */
  queueUrl?: string
}

interface AwsClientOptions {
  region?: string
  endpoint?: string
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: boolean }
}

/** The options for an AWS SDK client. Credentials come from the SDK's usual sources. */
export function awsClientOptions({ region, endpoint, queueUrl = "" }: AwsSettings): AwsClientOptions {
  return {
    region: region ?? /^https:\/\/sqs\.([a-z\d-]+)\./.exec(queueUrl)?.[1],
    endpoint,
    requestHandler: { connectionTimeout: 5000, requestTimeout: 30_000, throwOnRequestTimeout: true },
  }
}
