import * as oauth from "oauth4webapi"
import type { PendingLogin } from "../context.ts"
import { parseSeconds, requiredField, sendRequest } from "../http.ts"
import { oauthApp, requestOptions, requestToken } from "../oauth.ts"
import { poll } from "../poll.ts"
import type { Settings } from "../settings.ts"
import { domainOf, NOT_A_DOMAIN } from "./account.ts"

const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"

export async function beginLogin(
  answers: Record<string, string>,
  { clientId, loginUrl }: Settings["copilot"],
  stop: AbortSignal,
): Promise<PendingLogin> {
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
  const device = await sendRequest(issuer, send, stop)
  const parameters = { device_code: requiredField(device, "device_code") }

  return {
    url: requiredField(device, "verification_uri"),
    instructions: `Enter code: ${requiredField(device, "user_code")}`,
    async finish() {
      const response = await poll({
        intervalSeconds: parseSeconds(device.body.interval, 5),
        expiresInSeconds: parseSeconds(device.body.expires_in, 900),
        signal: stop,
        request: () => requestToken(app, DEVICE_GRANT, parameters, stop),
        isPending: ({ body }) => body.error === "authorization_pending",
      })
      // GitHub's token is used directly and does not expire. It is stored in both fields, as OpenCode 1.19.5 does.
      const token = requiredField(response, "access_token")
      return { access: token, refresh: token, expires: 0, ...(enterprise && { enterpriseUrl: domain }) }
    },
  }
}
