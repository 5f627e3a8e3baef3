import type { Event as SdkEvent } from "@opencode-ai/sdk"
import type { EventMessagePartDelta, EventPermissionAsked, EventQuestionAsked } from "@opencode-ai/sdk/v2"
import type { HostJson } from "./json.ts"

export interface ToolCall {
  tool: string
  sessionID: string
  callID: string
}

export interface ToolOutput {
  title: string
  output: string
  metadata: HostJson
}

/** OpenCode sends `requestID` and `reply`, although its first SDK declares `permissionID` and `response`. */
interface PermissionReplied {
  type: "permission.replied"
  properties: { sessionID: string; requestID?: string; reply?: string; permissionID?: string; response?: string }
}

/** Everything that the `event` hook receives. The two tool events come from the hub; OpenCode alone sends neither. */
export type Event =
  | Exclude<SdkEvent, { type: "permission.replied" }>
  | PermissionReplied
  | EventPermissionAsked
  | EventQuestionAsked
  | EventMessagePartDelta
  | { type: "tool.execute.before"; properties: ToolCall & { args: HostJson } }
  | { type: "tool.execute.after"; properties: ToolCall & { args: HostJson } & Partial<ToolOutput> }

export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>
