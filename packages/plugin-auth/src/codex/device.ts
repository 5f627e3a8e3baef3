import type { PendingLogin } from "../context.ts"
import { describeOAuthError, type JsonResponse, parseSeconds, requiredField, sendRequest } from "../http.ts"
import { poll } from "../poll.ts"
import { USER_AGENT } from "../request.ts"
import type { Settings } from "../settings.ts"
import { codexApp, exchangeCode } from "./tokens.ts"

/** OpenAI's own device flow, which is not RFC 8628: polling ends in a code and its PKCE verifier. */
export async function beginLogin(settings: Settings["codex"], stop: AbortSignal): Promise<PendingLogin> {
  const app = codexApp(settings)
  const { issuer } = settings

  function post(step: string, body: object): Promise<JsonResponse> {
    const url = `${issuer}/api/accounts/deviceauth/${step}`
    const headers = { "content-type": "application/json", "user-agent": USER_AGENT }
    const init: RequestInit = { method: "POST", headers, body: JSON.stringify(body), redirect: "manual" }
    return sendRequest(url, (signal) => fetch(url, { ...init, signal }), stop)
  }

  const device = await post("usercode", app.client)
  const codes = {
    device_auth_id: requiredField(device, "device_auth_id"),
    user_code: requiredField(device, "user_code"),
  }
  return {
    url: `${issuer}/codex/device`,
    instructions: `Enter code: ${codes.user_code}`,
    async finish() {
      const response = await poll({
        intervalSeconds: parseSeconds(device.body.interval, 5),
        expiresInSeconds: parseSeconds(device.body.expires_in, 900),
        signal: stop,
        request: () => post("token", codes),
        isPending: ({ status, body }) => [403, 404].includes(status) && !describeOAuthError(body.error),
      })
      const granted = {
        code: requiredField(response, "authorization_code"),
        code_verifier: requiredField(response, "code_verifier"),
      }
      return exchangeCode(app, { ...granted, redirect_uri: `${issuer}/deviceauth/callback` }, stop)
    },
  }
}
