export * from "./adopt.ts"
export * from "./v1/hub.ts"
export { pickerPlugin } from "./v1/picker.ts"
export { isSkipped as isSkippedByOpenCode2 } from "./v2/loading.ts"
