export { maskInHost } from "./host.ts"
export { choosePlugins } from "./plugins.ts"
export * from "./run.ts"
export type * from "./types.ts"
