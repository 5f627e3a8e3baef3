export * from "./describe.ts"
export * from "./log.ts"
