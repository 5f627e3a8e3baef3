export const ACTIONS = ["list", "recommend", "enable", "disable"] as const
