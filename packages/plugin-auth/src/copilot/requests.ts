import { isObject, type JsonObject } from "@agent-perks/system"
import type { AuthContext } from "../context.ts"
import { providerFetch, USER_AGENT } from "../request.ts"
import type { Login } from "../store.ts"

// Copilot takes three shapes of body: chat completions, responses, and Anthropic's messages.
const IMAGES: unknown[] = ["image_url", "input_image", "image"]

const objectsIn = (list: unknown): JsonObject[] => (Array.isArray(list) ? list.filter(isObject) : [])

function hasImage(list: unknown): boolean {
  return objectsIn(list).some((item) => IMAGES.includes(item.type) || hasImage(item.content) || hasImage(item.output))
}

/** Whether the request follows a tool's result, and not a person's words. GitHub bills the two differently. */
function isFollowUp(history: unknown): boolean {
  const last = objectsIn(history).at(-1)
  if (!last) return false
  const parts = objectsIn(last.content)
  return last.role !== "user" || (parts.length > 0 && parts.every(({ type }) => type === "tool_result"))
}

export async function providerOptions(stored: () => Promise<Login | undefined>, context: AuthContext): Promise<object> {
  const first = await stored()
  if (first?.type !== "oauth") return {}
  const { apiUrl, enterpriseApiUrl } = (await context.settings()).copilot

  return {
    apiKey: "",
    baseURL: first.enterpriseUrl ? enterpriseApiUrl.replaceAll("{domain}", first.enterpriseUrl) : apiUrl,
    fetch: providerFetch(async ({ headers, json, send }) => {
      const login = await stored()
      // `baseURL` was chosen for the first login's GitHub server, so it must not receive another server's token.
      if (login?.type !== "oauth" || login.enterpriseUrl !== first.enterpriseUrl)
        throw new Error(
          "The GitHub Copilot login was removed or changed. Log in, and then restart the program that embeds Perks.",
        )
      const history = json?.messages ?? json?.input
      return send({
        Authorization: `Bearer ${login.refresh}`,
        "User-Agent": USER_AGENT,
        "Openai-Intent": "conversation-edits",
        "x-initiator": headers.get("x-initiator") ?? (isFollowUp(history) ? "agent" : "user"),
        "Copilot-Vision-Request": hasImage(history) ? "true" : undefined,
      })
    }),
  }
}
