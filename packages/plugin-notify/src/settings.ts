export { alertSettingsSchema as settingsSchema } from "@agent-perks/core/alerts"
