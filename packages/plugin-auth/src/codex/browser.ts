import * as oauth from "oauth4webapi"
import type { PendingLogin } from "../context.ts"
import { describeOAuthError } from "../http.ts"
import type { OAuthApp } from "../oauth.ts"
import { USER_AGENT } from "../request.ts"
import type { Settings } from "../settings.ts"
import { awaitCallback } from "./callback.ts"
import { codexApp, exchangeCode } from "./tokens.ts"

function codeIn(query: URLSearchParams, { server, client }: OAuthApp, state: string): string {
  try {
    const code = oauth.validateAuthResponse(server, client, query, state).get("code")
    if (code) return code
  } catch {
    // The library's error is dropped, because it contains the whole query, including the code.
  }
  throw new Error(describeOAuthError(query.get("error")) ?? "the browser came back without a usable code")
}

/** The authorization code flow with PKCE (RFC 7636) and a loopback redirect (RFC 8252). */
export async function beginLogin(settings: Settings["codex"], stop: AbortSignal): Promise<PendingLogin> {
  const app = codexApp(settings)
  const state = oauth.generateRandomState()
  const verifier = oauth.generateRandomCodeVerifier()
  const { redirectUri, received } = await awaitCallback(settings.callbackPorts, state, stop)
  const query = new URLSearchParams({
    response_type: "code",
    client_id: app.client.client_id,
    redirect_uri: redirectUri,
    scope: "openid profile email offline_access",
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    state,
    id_token_add_organizations: "true",
    codex_cli_simplified_flow: "true",
    originator: USER_AGENT,
  })
  return {
    url: `${settings.issuer}/oauth/authorize?${query}`,
    instructions: "Open the address in a browser on this machine, and log in",
    async finish() {
      const code = codeIn(await received, app, state)
      return exchangeCode(app, { code, code_verifier: verifier, redirect_uri: redirectUri }, stop)
    },
  }
}
