export * from "./mask.ts"
export * from "./run.ts"
export type * from "./types.ts"
