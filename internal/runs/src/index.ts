export { stopsEveryRun } from "./errors.ts"
export { choosePlugins } from "./opencode/plugins.ts"
export { executeRun, runUnattended } from "./run.ts"
export type * from "./types.ts"
