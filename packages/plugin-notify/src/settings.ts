export { alertSettingsSchema as settingsSchema } from "@agent-perks/ledger/alerts"
