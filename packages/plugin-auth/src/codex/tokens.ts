import { dig } from "@agent-perks/system"
import { type Answer, field, parseObject, seconds } from "../http.ts"
import { grant, type OAuthApp, oauthApp } from "../oauth.ts"
import type { Settings } from "../settings.ts"

export interface Tokens {
  access: string
  refresh: string
  /** Unix ms. */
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

/** The signature is not checked: the token came straight from the issuer, and the id only goes back to it. */
function accountOf(token: unknown): string | undefined {
  const claims = parseObject(Buffer.from(String(token).split(".")[1] ?? "", "base64url").toString())
  return ACCOUNT_CLAIMS.map((path) => dig(claims, path)).find((id) => typeof id === "string")
}

/** The tokens in an answer. What a refresh leaves out stays as in `earlier`. */
export function tokensOf(answer: Answer, earlier?: Tokens): Tokens {
  const access = field(answer, "access_token")
  return {
    access,
    refresh: earlier && !answer.body.refresh_token ? earlier.refresh : field(answer, "refresh_token"),
    expires: Date.now() + Math.round(seconds(answer.body.expires_in, 3600) * 1000),
    accountId: accountOf(answer.body.id_token) ?? accountOf(access) ?? earlier?.accountId,
  }
}

export async function exchangeCode(
  app: OAuthApp,
  parameters: { code: string; code_verifier: string; redirect_uri: string },
  stop: AbortSignal,
): Promise<Tokens> {
  return tokensOf(await grant(app, "authorization_code", parameters, stop))
}
