export * from "./adopt.ts"
export * from "./hub-hooks.ts"
export { pickerPlugin } from "./tui.ts"
export { isSkipped as isSkippedByOpenCode2 } from "./v2/loading.ts"
