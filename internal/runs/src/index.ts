export { choosePlugins } from "./plugins.ts"
export { executeRun, runUnattended } from "./run.ts"
export type * from "./types.ts"
