/** The text of anything thrown. Bun's build errors and OpenCode's API errors are not instances of `Error`. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error)
  const { message, data } = error as { message?: unknown; data?: { message?: unknown } }
  const text = data?.message ?? message
  return typeof text === "string" ? text : JSON.stringify(error)
}
