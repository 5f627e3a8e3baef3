import type { AuthContext } from "../context.ts"
import { providerFetch, USER_AGENT } from "../request.ts"
import type { Login } from "../store.ts"
import { freshTokens } from "./refresh.ts"
import type { Tokens } from "./tokens.ts"

export async function providerOptions(stored: () => Promise<Login | undefined>, context: AuthContext): Promise<object> {
  if ((await stored())?.type !== "oauth") return {}
  const { apiUrl } = (await context.settings()).codex

  return {
    // The SDK refuses to start without a key.
    apiKey: "replaced-by-oauth",
    fetch: providerFetch(async ({ url, json, send }) => {
      if (!/\/(responses|chat\/completions)$/.test(url.pathname))
        throw new Error(`A ChatGPT login serves model responses only. ${url.pathname} needs an API key`)
      const changes = { url: apiUrl, json: json && { ...json, max_output_tokens: undefined } }
      const sendWith = ({ access, accountId }: Tokens): Promise<Response> =>
        send(
          {
            Authorization: `Bearer ${access}`,
            "ChatGPT-Account-Id": accountId,
            originator: USER_AGENT,
            "User-Agent": USER_AGENT,
          },
          changes,
        )

      const tokens = await freshTokens(stored, context)
      const response = await sendWith(tokens)
      if (response.status !== 401) return response
      await response.body?.cancel()
      return sendWith(await freshTokens(stored, context, tokens.access))
    }),
  }
}
