import * as oauth from "oauth4webapi"
import { type Answer, ask } from "./http.ts"

/** A public OAuth client of one server. */
export interface OAuthApp {
  server: oauth.AuthorizationServer & { token_endpoint: string }
  client: oauth.Client
}

export function oauthApp(section: string, clientId: string | undefined, server: OAuthApp["server"]): OAuthApp {
  if (!clientId)
    throw new Error(`no client id is set. Put your OAuth app's id in tfcode.json as auth.${section}.clientId`)
  return { server, client: { client_id: clientId } }
}

/** The settings allow plain HTTP on loopback alone, so the library need not refuse it. */
export function requestOptions(signal: AbortSignal): oauth.TokenEndpointRequestOptions {
  return { signal, [oauth.allowInsecureRequests]: true }
}

/**
 * Asks the token endpoint. The answer is not left to the library, because GitHub sends its errors with status 200, and
 * because refusing a refresh over a claim that we do not use would throw away the only valid refresh token.
 */
export function grant(
  { server, client }: OAuthApp,
  type: string,
  parameters: Record<string, string>,
  stop?: AbortSignal,
): Promise<Answer> {
  const send = (signal: AbortSignal): Promise<Response> =>
    oauth.genericTokenEndpointRequest(server, client, oauth.None(), type, parameters, requestOptions(signal))
  return ask(server.token_endpoint, send, stop)
}
