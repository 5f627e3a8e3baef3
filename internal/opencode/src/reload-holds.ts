import { sharedState, WHOLE_PROCESS } from "@agent-perks/system"

const holds = sharedState(WHOLE_PROCESS, "reload holds", () => new Set<object>())

/** Puts off every reload in this process until `work` settles. It is for work that a plugin's `dispose` would cut short. */
export function holdReloads(work: Promise<unknown>): void {
  const release = (): unknown => holds.delete(work)
  holds.add(work)
  work.then(release, release)
}

export const reloadsAreHeld = (): boolean => holds.size > 0

export const RELOAD_DELAYED = "Changed perks and tools are not in force yet: a session in this folder is working."
