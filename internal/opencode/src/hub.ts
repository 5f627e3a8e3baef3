export * from "./v1/hub.ts"
export { pickerPlugin } from "./v1/picker.ts"
