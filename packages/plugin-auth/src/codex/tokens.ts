import { dig } from "@agent-perks/system"
import { type JsonResponse, parseObject, parseSeconds, requiredField } from "../http.ts"
import { type OAuthApp, oauthApp, requestToken } from "../oauth.ts"
import type { Settings } from "../settings.ts"

export interface Tokens {
  access: string
  refresh: string
  /** When `access` expires, in Unix milliseconds. */
  expires: number
  accountId?: string
}

const ACCOUNT_CLAIMS = [
  ["chatgpt_account_id"],
  ["https://api.openai.com/auth", "chatgpt_account_id"],
  ["organizations", 0, "id"],
]

export function codexApp({ clientId, issuer }: Settings["codex"]): OAuthApp {
  return oauthApp("codex", clientId, { issuer, token_endpoint: `${issuer}/oauth/token` })
}

/** The JWT's signature is not checked, because it came straight from the issuer and the id is only sent back there. */
function accountOf(token: unknown): string | undefined {
  const claims = parseObject(Buffer.from(String(token).split(".")[1] ?? "", "base64url").toString())
  return ACCOUNT_CLAIMS.map((path) => dig(claims, path)).find((id) => typeof id === "string")
}

/** The tokens in a response. Fields that a refresh omits keep their values from `earlier`. */
export function tokensOf(response: JsonResponse, earlier?: Tokens): Tokens {
  const access = requiredField(response, "access_token")
  return {
    access,
    refresh: earlier && !response.body.refresh_token ? earlier.refresh : requiredField(response, "refresh_token"),
    expires: Date.now() + Math.round(parseSeconds(response.body.expires_in, 3600) * 1000),
    accountId: accountOf(response.body.id_token) ?? accountOf(access) ?? earlier?.accountId,
  }
}

export async function exchangeCode(
  app: OAuthApp,
  parameters: { code: string; code_verifier: string; redirect_uri: string },
  stop: AbortSignal,
): Promise<Tokens> {
  return tokensOf(await requestToken(app, "authorization_code", parameters, stop))
}
