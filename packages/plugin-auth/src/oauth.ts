import * as oauth from "oauth4webapi"
import { type JsonResponse, sendRequest } from "./http.ts"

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

/** `settingsSchema` allows plain HTTP only on loopback, so the library's own check is switched off. */
export function requestOptions(signal: AbortSignal): oauth.TokenEndpointRequestOptions {
  return { signal, [oauth.allowInsecureRequests]: true }
}

/**
 * Calls the token endpoint. oauth4webapi does not process the response, for two reasons: GitHub sends errors with
 * status 200, and rejecting a refresh because of an unused claim would discard the only valid refresh token.
 */
export function requestToken(
  { server, client }: OAuthApp,
  type: string,
  parameters: Record<string, string>,
  stop?: AbortSignal,
): Promise<JsonResponse> {
  const send = (signal: AbortSignal): Promise<Response> =>
    oauth.genericTokenEndpointRequest(server, client, oauth.None(), type, parameters, requestOptions(signal))
  return sendRequest(server.token_endpoint, send, stop)
}
