/**
 * Whatever `JSON.parse` gives: a value that the compiler does not check. OpenCode leaves tool arguments, metadata and
 * provider options unchecked, and a plugin written that way (`output.args.filePath`) must compile against our types too.
 */
export type HostJson = ReturnType<typeof JSON.parse>

export type HostRecord = Record<string, HostJson>
