import { z } from "zod"

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]

function isSecureUrl(address: string): boolean {
  const url = URL.parse(address.replace(/\{(region|domain)\}/g, "a"))
  if (!url || url.username || url.password) return false
  return url.protocol === "https:" || (url.protocol === "http:" && LOOPBACK.includes(url.hostname))
}

const address = (fallback: string, description: string): z.ZodDefault<z.ZodString> =>
  z
    .string()
    .refine(isSecureUrl, "expected an https:// address with no password in it, or http:// on loopback")
    .overwrite((url) => url.replace(/\/$/, ""))
    .default(fallback)
    .describe(description)

const clientId = z.string().trim().optional().describe("The client id of your own OAuth app. None is shipped")

/** The `auth` section of `tfcode.json`. */
export const settingsSchema = z.strictObject({
  loginTimeoutSeconds: z.number().positive().max(3600).default(900).describe("How long a login waits for you"),
  toothfairyai: z
    .strictObject({
      apiUrl: address("https://api.{region}toothfairyai.com", "Checks a key. {region} is empty, `us.` or `eu.`"),
      modelUrl: address("https://ai.{region}toothfairyai.com", "Takes model requests. {region} as in apiUrl"),
    })
    .prefault({})
    .describe("The ToothFairyAI login"),
  copilot: z
    .strictObject({
      clientId,
      loginUrl: address("https://{domain}", "GitHub itself. {domain} is github.com or the Enterprise domain"),
      apiUrl: address("https://api.githubcopilot.com", "Takes model requests for github.com accounts"),
      enterpriseApiUrl: address("https://copilot-api.{domain}", "Takes model requests for Enterprise accounts"),
    })
    .prefault({})
    .describe("The GitHub Copilot login"),
  codex: z
    .strictObject({
      clientId,
      issuer: address("https://auth.openai.com", "The OAuth server"),
      apiUrl: address("https://chatgpt.com/backend-api/codex/responses", "Takes model requests"),
      callbackPorts: z
        .array(z.int().min(0).max(65_535))
        .min(1)
        .default([1455, 1457])
        .describe("Loopback ports for the browser's callback. The first free one is used"),
    })
    .prefault({})
    .describe("The OpenAI Codex login"),
})

export type Settings = z.output<typeof settingsSchema>
