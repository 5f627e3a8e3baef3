/** What a private host switches off, because it would spend or act outside a run's limits. OpenCode ignores a key that it lacks. */
export const PRIVATE_SETTINGS = {
  // The user's schedules, and those that the agent could add. OpenCode 2.5 calls them automations, and has them on by default.
  automations: false,
  // Requests that keep a provider's cache warm.
  warming: false,
  experimental: {
    schedules: false,
    // Model calls from the code of `execute`.
    codemode_agents: false,
    // Paths that lead to another computer.
    machines: false,
    // Sessions that outside events wake, and a daily session that tidies the agent's memory.
    console_watches: false,
    home_memory: false,
  },
} as const
