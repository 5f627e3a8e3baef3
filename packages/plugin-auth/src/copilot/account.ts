import type { AuthPrompt } from "@agent-perks/core"

export const NOT_A_DOMAIN = "Enter a domain or address such as company.ghe.com"

/** The domain in the user's input, which may be a full URL. */
export function domainOf(typed: string): string | undefined {
  const text = typed.trim()
  const url = URL.parse(text.includes("://") ? text : `https://${text}`)
  return url && !url.username && /^[a-z0-9.-]+(:\d+)?$/.test(url.host) ? url.host : undefined
}

export const PROMPTS: AuthPrompt[] = [
  {
    type: "select",
    key: "deploymentType",
    message: "Where is your account?",
    options: [
      { label: "GitHub.com", value: "github.com" },
      { label: "GitHub Enterprise", value: "enterprise" },
    ],
  },
  {
    type: "text",
    key: "enterpriseUrl",
    message: "Your Enterprise domain",
    placeholder: "company.ghe.com",
    when: { key: "deploymentType", op: "eq", value: "enterprise" },
    validate: (typed) => (domainOf(typed) ? undefined : NOT_A_DOMAIN),
  },
]
