export { alertSettingsSchema as settingsSchema } from "@agent-perks/outcomes/alerts"
