import type { Checks, Perk } from "@agent-perks/config"
import type { HookName } from "@agent-perks/core"

export interface BuiltinEntry {
  perk: Perk
  package: string
  description: string
  load(): Promise<object>
  doctor?(): Promise<{ checks: Checks }>
  /** If it cannot start, model requests stop. */
  guard?: boolean
  /** Given, these hooks run before every other plugin's, and the builtin's remaining hooks after. */
  outermost?: readonly HookName[]
}

/** The builtins in load order. Nothing here imports one until its perk is on. */
export const BUILTINS: readonly BuiltinEntry[] = [
  {
    perk: "vibeguard",
    package: "@agent-perks/plugin-vibeguard",
    description: "Keeps secrets and personal data from the model",
    load: () => import("@agent-perks/plugin-vibeguard"),
    doctor: () => import("@agent-perks/plugin-vibeguard/doctor"),
    guard: true,
    outermost: ["tool.execute.before", "experimental.text.complete"],
  },
  {
    perk: "goal",
    package: "@agent-perks/plugin-goal",
    description: "Works towards a /goal until it is proven done or a limit is reached",
    load: () => import("@agent-perks/plugin-goal"),
    doctor: () => import("@agent-perks/plugin-goal/doctor"),
  },
  {
    perk: "loops",
    package: "@agent-perks/plugin-loops",
    description: "Takes the agent through named steps with /loop",
    load: () => import("@agent-perks/plugin-loops"),
    doctor: () => import("@agent-perks/plugin-loops/doctor"),
  },
  {
    perk: "notifications",
    package: "@agent-perks/plugin-notify",
    description: "Alerts you when work ends or needs you",
    load: () => import("@agent-perks/plugin-notify"),
    doctor: () => import("@agent-perks/plugin-notify/doctor"),
  },
  {
    perk: "tinyagi",
    package: "agent-perks/messages",
    description: "Passes messages and replies through the plugins in ~/.tinyagi",
    load: () => import("./messages/index.ts"),
    doctor: () => import("./messages/doctor.ts"),
    // Its hooks run after the others', which must read the user's and the model's own words.
    outermost: [],
  },
  {
    perk: "scheduler",
    package: "@agent-perks/plugin-scheduler",
    description: "Runs jobs and routines on a cron schedule",
    load: () => import("@agent-perks/plugin-scheduler"),
    doctor: () => import("@agent-perks/plugin-scheduler/doctor"),
  },
  {
    perk: "gateway",
    package: "@agent-perks/plugin-gateway",
    description: "Turns signed webhooks into agent runs",
    load: () => import("@agent-perks/plugin-gateway"),
    doctor: () => import("@agent-perks/plugin-gateway/doctor"),
  },
  {
    perk: "email",
    package: "@agent-perks/plugin-email",
    description: "Gives the agent a send_email tool",
    load: () => import("@agent-perks/plugin-email"),
    doctor: () => import("@agent-perks/plugin-email/doctor"),
  },
  {
    perk: "plugins",
    package: "@agent-perks/agent-manifests",
    description: "Lets the agent write its own tools and hooks, as plugin.json files",
    load: () => import("@agent-perks/agent-manifests"),
    doctor: () => import("@agent-perks/agent-manifests/doctor"),
  },
]
