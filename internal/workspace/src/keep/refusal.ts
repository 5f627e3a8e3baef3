export type RefusalCode =
  | "not-waiting"
  | "busy"
  | "git-busy"
  | "branch-checked-out"
  | "other-branch"
  | "conflict"
  | "in-the-way"
  | "sparse"
  | "submodule"
  | "builds-on-uncommitted"
  | "check-fails"
  | "check-not-run"
  | "commit-failed"
  | "edited"
  | "failed"

/** Why a keep, a discard or an undo has changed nothing. The message says what to do. */
export class Refusal extends Error {
  readonly code: RefusalCode
  readonly files: string[]
  constructor(code: RefusalCode, message: string, files: string[] = []) {
    super(message)
    this.code = code
    this.files = files
  }
}
