import { messageOf } from "@agent-perks/system"
import type { AuthContext } from "../context.ts"
import { providerFetch } from "../request.ts"
import type { Login } from "../store.ts"
import { inRegion } from "./account.ts"

/** Sends the key as a header and the workspace in the body, or in the query of a request that has no JSON body. */
export async function providerOptions(stored: () => Promise<Login | undefined>, context: AuthContext): Promise<object> {
  const first = await stored()
  if (first?.type !== "api") return {}

  const fetch = providerFetch(async ({ url, json, send }) => {
    const login = await stored()
    const workspaceid = login?.type === "api" && (login.metadata?.workspaceId ?? context.env.TF_WORKSPACE_ID)
    if (!workspaceid) throw new Error("There is no ToothFairyAI login with a workspace. Log in again")
    // `baseURL` was chosen for the first login's region, so it must not receive another region's key and prompts.
    if (login.metadata?.region !== first.metadata?.region)
      throw new Error(
        "The ToothFairyAI login is now for another region. Restart OpenCode, or the program that embeds Perks, to use it.",
      )
    if (!json) url.searchParams.set("workspaceid", workspaceid)
    return send({ "x-api-key": login.key }, { json: json && { ...json, workspaceid } })
  })
  try {
    return { fetch, baseURL: inRegion((await context.settings()).toothfairyai.modelUrl, first.metadata?.region) }
  } catch (error) {
    // In OpenCode 1.19.5 a loader that throws breaks all providers, so the error is deferred to each request.
    const refuse = (): Promise<never> => Promise.reject(new Error(`ToothFairyAI: ${messageOf(error)}`))
    return { fetch: refuse, baseURL: "https://toothfairyai.invalid" }
  }
}
