import { isObject } from "@agent-perks/system"
import type { Context } from "./host.ts"

/** OpenCode 2.5 sends a reply's words to paired phones, through a relay. Earlier releases have no such hook. */
export async function maskPushes(
  { experimental }: Pick<Context, "experimental">,
  mask: (text: string, sessionID: string) => Promise<string>,
): Promise<() => unknown> {
  const registration = await experimental?.push?.hook("send", async (push) => {
    async function masked(value: unknown): Promise<unknown> {
      if (typeof value === "string") return mask(value, push.sessionID)
      if (Array.isArray(value)) return Promise.all(value.map(masked))
      if (!isObject(value)) return value
      return Object.fromEntries(
        await Promise.all(Object.keys(value).map(async (key) => [key, await masked(value[key])])),
      )
    }
    const { title, body, data } = push
    Object.assign(push, await masked({ title, body, data }).catch(() => ({ skip: true })))
  })
  return () => registration?.dispose()
}
