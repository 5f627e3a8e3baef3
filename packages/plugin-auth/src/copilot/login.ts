import * as oauth from "oauth4webapi"
import type { Begun } from "../context.ts"
import { ask, field, seconds } from "../http.ts"
import { grant, oauthApp, requestOptions } from "../oauth.ts"
import { poll } from "../poll.ts"
import type { Settings } from "../settings.ts"
import { domainOf, NOT_A_DOMAIN } from "./account.ts"

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"

export async function beginLogin(
  answers: Record<string, string>,
  { clientId, loginUrl }: Settings["copilot"],
  stop: AbortSignal,
): Promise<Begun> {
  const enterprise = answers.deploymentType === "enterprise"
  const domain = enterprise ? domainOf(answers.enterpriseUrl ?? "") : "github.com"
  if (!domain) throw new Error(NOT_A_DOMAIN)
  const issuer = loginUrl.replaceAll("{domain}", domain)
  const app = oauthApp("copilot", clientId, {
    issuer,
    device_authorization_endpoint: `${issuer}/login/device/code`,
    token_endpoint: `${issuer}/login/oauth/access_token`,
  })

  const send = (signal: AbortSignal): Promise<Response> =>
    oauth.deviceAuthorizationRequest(
      app.server,
      app.client,
      oauth.None(),
      { scope: "read:user" },
      requestOptions(signal),
    )
  const device = await ask(issuer, send, stop)
  const parameters = { device_code: field(device, "device_code") }

  return {
    url: field(device, "verification_uri"),
    instructions: `Enter code: ${field(device, "user_code")}`,
    async finish() {
      const answer = await poll({
        intervalSeconds: seconds(device.body.interval, 5),
        expiresInSeconds: seconds(device.body.expires_in, 900),
        signal: stop,
        ask: () => grant(app, DEVICE_GRANT, parameters, stop),
        isPending: ({ body }) => body.error === "authorization_pending",
      })
      // GitHub's token is the bearer itself and does not expire. It fills both fields, as in OpenCode's own store.
      const token = field(answer, "access_token")
      return { access: token, refresh: token, expires: 0, ...(enterprise && { enterpriseUrl: domain }) }
    },
  }
}
