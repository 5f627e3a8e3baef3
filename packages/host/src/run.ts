export { type EndCode, type Outcome, type OutcomeRecord, readOutcomes, type Starter } from "@agent-perks/ledger"
export { type OutsideText, type Progress, type RunOptions, type RunResult, runUnattended } from "@agent-perks/runs"
