import type { Settings } from "../settings.ts"

interface ClientOptions {
  region?: string
  endpoint?: string
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: boolean }
}

/** What the SQS and S3 clients share. Credentials come from the AWS client's usual sources. */
export function clientOptions(settings: Settings, service: "sqs" | "s3"): ClientOptions {
  const queueRegion = settings.sqs?.region ?? /^https:\/\/sqs\.([a-z\d-]+)\./.exec(settings.sqs?.queueUrl ?? "")?.[1]
  return {
    region: settings[service]?.region ?? queueRegion,
    endpoint: settings[service]?.endpoint,
    requestHandler: { connectionTimeout: 5000, requestTimeout: 30_000, throwOnRequestTimeout: true },
  }
}
