import type { Env } from "@agent-perks/system"
import type { PendingLogin } from "../context.ts"
import { errorFrom, isHeaderSafe, sendRequest } from "../http.ts"
import type { Settings } from "../settings.ts"
import { inRegion } from "./account.ts"

/** Checks the answers by listing the workspace's chats, which needs the key, the workspace and the region to be right. */
export function beginLogin(
  answers: Record<string, string>,
  env: Env,
  { apiUrl }: Settings["toothfairyai"],
  stop: AbortSignal,
): PendingLogin {
  return {
    url: "",
    instructions: "Checking the key with ToothFairyAI",
    async finish() {
      const key = answers.key?.trim() || env.TF_API_KEY?.trim()
      const workspaceId = answers.workspaceId?.trim() || env.TF_WORKSPACE_ID?.trim()
      const region = answers.region?.trim().toLowerCase() || "au"
      if (!key) throw new Error("no API key was given, and TF_API_KEY is not set")
      if (!isHeaderSafe(key)) throw new Error("the API key holds a line break or a character outside ASCII")
      if (!workspaceId) throw new Error("no workspace id was given, and TF_WORKSPACE_ID is not set")

      const url = `${inRegion(apiUrl, region)}/chat/list?${new URLSearchParams({ workspaceid: workspaceId })}`
      const headers = { "x-api-key": key }
      const response = await sendRequest(url, (signal) => fetch(url, { headers, signal, redirect: "manual" }), stop)
      if ([400, 401, 403].includes(response.status))
        throw new Error(`${response.host} refused it (HTTP ${response.status}). Check the key, workspace and region`)
      if (response.status !== 200) throw errorFrom(response)
      return { key, metadata: { workspaceId, region } }
    },
  }
}
