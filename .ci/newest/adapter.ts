// What the adapter takes OpenCode 2 to be, against its newest published types. `.ci/newest-opencode` installs those.

import type { Plugin } from "@opencode/plugin"
import type { SessionHooks } from "@opencode/plugin/promise/session"
import type { ToolHooks } from "@opencode/plugin/promise/tool"
import type { Config } from "@opencode/schema/config"
import type { EventName } from "event-names"
import type { Data } from "../../internal/opencode/src/v2/events.ts"
import type * as Ours from "../../internal/opencode/src/v2/host.ts"
import type { PRIVATE_SETTINGS } from "../../internal/opencode/src/v2/private-settings.ts"
import type { Drift, None } from "./drift.ts"

type HostEvent = ReturnType<Plugin.Context["event"]["subscribe"]> extends AsyncIterable<infer Each> ? Each : never

type Found =
  | Drift<Ours.Context, Plugin.Context, "ctx">
  | Drift<Ours.SessionHooks, SessionHooks, "session hook">
  | Drift<Ours.ToolHooks, ToolHooks, "tool hook">
  | Drift<EventName, HostEvent["type"], "event">
  | Drift<Data, Extract<HostEvent, { type: EventName }>["data"], "event.data">
  | Drift<typeof PRIVATE_SETTINGS, Config.Info, "config">

/** One type of ours stands for several of OpenCode's in these places. Each of the fields is compared where it does belong. */
type Merged =
  | `${string}.messages[].content[].${"mime" | "uri"}`
  | `${string}.${"result" | "state" | "data"}.content[].${"encrypted" | "filename" | "id" | "input" | "media" | "providerMetadata" | "result"}`
  | `ctx.session.context()[].content[].${"encrypted" | "filename" | "input" | "media" | "mime" | "providerMetadata" | "result" | "uri"}`
  | `ctx.session.create(0).${"cost" | "time" | "tokens"}`
  | `ctx.session.${"prompt(0).description" | "synthetic(0).files"}`
  | `ctx.model.${"default().data" | "list().data[]"}.variant`
  | `ctx.integration.${string}.refresh${string}.${"key" | "type as key"}`
  | `session hook.title.${"agent" | "tools"}`

/** The result of `register` depends on its argument, which the comparison cannot follow. OpenCode 2.2.5 still needs `schedules`. */
type Expected = `ctx.rpc.register().${"dispose" | "events"}` | "config.experimental.schedules"

export type Unexpected = None<`${Exclude<Found, Expected | Merged>}.`>

/** If the comparison stopped finding anything, this would fail. */
export type NoLongerFound = None<Exclude<Expected, Found>>
