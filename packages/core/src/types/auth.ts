import type { Provider } from "@opencode-ai/sdk"
import type { Auth, Model as ModelRecord, Provider as ProviderRecord } from "@opencode-ai/sdk/v2"
import type { HostRecord } from "./json.ts"

type Answers = Record<string, string>

/** One question of a login. `when` shows it only after a certain earlier answer. */
export type AuthPrompt = {
  key: string
  message: string
  when?: { key: string; op: "eq" | "neq"; value: string }
  condition?: (answers: Answers) => boolean
} & (
  | { type: "text"; placeholder?: string; validate?: (value: string) => string | undefined }
  | { type: "select"; options: { label: string; value: string; hint?: string }[] }
)

type ApiKey = { key: string; metadata?: Answers }
type Tokens = { access: string; refresh: string; expires: number; accountId?: string; enterpriseUrl?: string }
type Login<Credentials> = ({ type: "success"; provider?: string } & Credentials) | { type: "failed" }

/** An OAuth login under way: it either waits by itself, or takes a code that the user pastes. */
export type AuthOAuthResult = { url: string; instructions: string } & (
  | { method: "auto"; callback(): Promise<Login<Tokens | ApiKey>> }
  | { method: "code"; callback(code: string): Promise<Login<Tokens | ApiKey>> }
)

export type AuthMethod = { label: string; prompts?: AuthPrompt[] } & (
  | { type: "oauth"; authorize(answers?: Answers): Promise<AuthOAuthResult> }
  | { type: "api"; authorize?(answers?: Answers): Promise<Login<ApiKey>> }
)

export interface AuthHook {
  provider: string
  methods: AuthMethod[]
  /** Turns stored credentials into provider options such as `apiKey` and `fetch`. */
  loader?: (stored: () => Promise<Auth>, provider: Provider) => Promise<HostRecord>
}

export interface ProviderHook {
  id: string
  models?: (provider: ProviderRecord, context: { auth?: Auth }) => Promise<Record<string, ModelRecord>>
}
