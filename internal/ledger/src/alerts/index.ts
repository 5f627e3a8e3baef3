export * from "./alert.ts"
export { desktopCommands } from "./desktop.ts"
export * from "./send.ts"
export * from "./settings.ts"
