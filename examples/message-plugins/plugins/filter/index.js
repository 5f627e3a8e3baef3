// An ES module. Keeps junk from the agent.
const JUNK = /\b(spam|scam)\b/i

export const hooks = {
  transformIncoming: (message) => (JUNK.test(message) ? "[A message was removed as junk]" : message),
}
