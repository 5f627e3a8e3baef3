export * from "./binary.ts"
export * from "./database-race.ts"
