// What a person can do with the change that a run has brought back.

export { diffOf, diffOfSpan, otherDiffsOf, type Span, spanOf } from "./keep/diff.ts"
export { type Discarded, discardChange } from "./keep/discard.ts"
export { type KeepOptions, type KeepResult, keepChanges } from "./keep/keep.ts"
export { waitingChangeOf } from "./keep/pending.ts"
export { followMove, recogniseChanges } from "./keep/recognise.ts"
export { Refusal } from "./keep/refusal.ts"
export type { RunCheck } from "./keep/together.ts"
export { type Undone, undoChange } from "./keep/undo.ts"
export { OLD_GIT } from "./merge.ts"
export { LOCK_FILE } from "./verify/kinds.ts"
