export * from "./mask.ts"
export * from "./outcomes.ts"
export * from "./run.ts"
export type * from "./types.ts"
