// OpenCode 1 has no route that raises a permission prompt, and never lets a plugin delay the answer to one. Its internal
// permission service can do both. OpenCode is written with the Effect library, which keeps the fiber (its lightweight
// thread) that is running in a global, and a fiber carries every service.

import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"
import type { RaisePrompt } from "../ask-person.ts"
import { CURRENT_FIBER } from "./fibers.ts"

const EVALUATE = "~effect/Effect/evaluate"

/** A description of work, which a fiber runs. */
type Effect = object

interface Exit {
  _tag: "Success" | "Failure"
  cause?: { reasons?: { error?: { feedback?: string } }[] }
}

interface Fiber {
  context: { mapUnsafe?: Map<string, unknown> }
  evaluate(effect: Effect): void
  addObserver(observer: (exit: Exit) => void): void
  yieldWith(onResume: () => void): unknown
}

export interface PermissionReply {
  requestID: string
  reply: "once" | "always" | "reject"
  message?: string
}

interface Service {
  ask(request: object): Effect
  reply(reply: PermissionReply): Effect
}

export interface PermissionService {
  ask: RaisePrompt
  /** Passes every later answer in this process through `review`, which may delay and change it. Only the first call counts. */
  reviewReplies(review: (reply: PermissionReply) => Promise<PermissionReply> | undefined): void
}

/** Finds the service only while OpenCode is calling us: in a plugin function or a hook, before its first `await`. */
export function findPermissionService(): PermissionService | undefined {
  const fiber = (globalThis as { [CURRENT_FIBER]?: Fiber })[CURRENT_FIBER]
  const service = fiber?.context.mapUnsafe?.get("@opencode/Permission") as Service | undefined
  if (!fiber || !service) return undefined
  const { context } = fiber
  const NewFiber = fiber.constructor as new (context: object) => Fiber

  return {
    ask: (request) =>
      new Promise((resolve) => {
        const asking = new NewFiber(context)
        asking.addObserver(({ _tag, cause }) =>
          resolve(
            _tag === "Success"
              ? { status: "approved" }
              : { status: "refused", feedback: cause?.reasons?.[0]?.error?.feedback },
          ),
        )
        // With no rules, the service's default is to ask. With nothing under `always`, it remembers no approval.
        asking.evaluate(service.ask({ ...request, patterns: ["*"], always: [], metadata: {}, ruleset: [] }))
      }),
    reviewReplies(review) {
      const wrapped = sharedState(WHOLE_PROCESS, "permission services", () => new WeakSet<Service>())
      if (wrapped.has(service)) return
      wrapped.add(service)
      const { reply } = service
      service.reply = function reviewedReply(given) {
        const reviewed = review(given)
        if (!reviewed) return reply(given)
        // This effect suspends the fiber that runs it, and resumes that fiber with the reviewed answer.
        return Object.assign(Object.create(reply(given)), {
          [EVALUATE](replying: Fiber): unknown {
            void reviewed.then((final) => replying.evaluate(reply(final)))
            return replying.yieldWith(() => {})
          },
        })
      }
    },
  }
}
