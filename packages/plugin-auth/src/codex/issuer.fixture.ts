import { createHash } from "node:crypto"
import { setUp, standIn } from "../stand-in.fixture.ts"
import { Codex } from "./codex.ts"

const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`
const s256 = (text) => createHash("sha256").update(text).digest("base64url")

/** OpenAI's side of the logins: it checks PKCE, and takes each code and each refresh token once. */
export async function open({ settings, auth, ...options } = {}) {
  const codes = new Map()
  const issuer = { polls: [], serial: 0, deny: false, down: false, beforeRefresh: async () => {} }
  issuer.claims = { "https://api.openai.com/auth": { chatgpt_account_id: "account-1" } }
  const issue = () => {
    const serial = ++issuer.serial
    const tokens = { access_token: `access-secret-${serial}`, refresh_token: `refresh-secret-${serial}` }
    return [200, { ...tokens, id_token: jwt(issuer.claims) }]
  }

  const routes = {
    "/oauth/authorize"({ query }) {
      codes.set("code-secret", { challenge: query.code_challenge, redirect: query.redirect_uri })
      const result = issuer.deny ? { error: "access_denied", error_description: "<script>" } : { code: "code-secret" }
      return [302, {}, { location: `${query.redirect_uri}?${new URLSearchParams({ ...result, state: query.state })}` }]
    },
    async "/oauth/token"({ fields }) {
      const refused = [400, { error: "invalid_grant", error_description: JSON.stringify(fields) }]
      if (issuer.down) return [503]
      if (fields.client_id !== "our-app") return [401, { error: "invalid_client" }]
      if (fields.grant_type === "refresh_token") {
        await issuer.beforeRefresh()
        return fields.refresh_token === `refresh-secret-${issuer.serial}` ? issue() : refused
      }
      const code = codes.get(fields.code)
      codes.delete(fields.code)
      return code?.challenge === s256(fields.code_verifier) && code.redirect === fields.redirect_uri ? issue() : refused
    },
    "/api/accounts/deviceauth/usercode": ({ fields }) =>
      fields.client_id === "our-app"
        ? [200, { device_auth_id: "device", user_code: "WXYZ-9876", interval: "0.01" }]
        : [400],
    "/api/accounts/deviceauth/token"({ fields }) {
      if (fields.device_auth_id !== "device" || fields.user_code !== "WXYZ-9876") return [400]
      const next = issuer.polls.shift() ?? [403]
      if (next !== "approve") return next
      codes.set("code-secret", { challenge: s256("verifier"), redirect: `${server.url}/deviceauth/callback` })
      return [200, { authorization_code: "code-secret", code_verifier: "verifier" }]
    },
    "/responses": ({ headers }) => [headers.authorization === `Bearer access-secret-${issuer.serial}` ? 200 : 401],
  }
  const server = await standIn((request) => routes[request.path](request))
  const codex = { clientId: "our-app", issuer: server.url, apiUrl: `${server.url}/responses`, callbackPorts: [0] }
  const plugin = await setUp(Codex, server, { codex: { ...codex, ...settings }, ...auth }, options)

  const loggedIn = (lastsMs, more) =>
    plugin.logins.set("openai", {
      type: "oauth",
      access: "access-secret-0",
      refresh: "refresh-secret-0",
      expires: Date.now() + lastsMs,
      accountId: "account-0",
      ...more,
    })
  return { ...plugin, issuer, loggedIn }
}
