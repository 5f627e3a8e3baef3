export * from "./board.ts"
export * from "./builtin.ts"
export * from "./permission.ts"
export * from "./tell.ts"
