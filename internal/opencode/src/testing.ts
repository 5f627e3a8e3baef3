// What testkit needs in order to show both lines of OpenCode in one shape.

export { installedMarker, NO_LOCAL_PROBES, offlineVariables } from "./private-host/offline.ts"
export { EventTranslator } from "./v2/events.ts"
export type { HostEvent, HostMessage } from "./v2/host.ts"
export { NOTE_TEXT } from "./v2/messages.ts"
export { hostArguments, hostName, hostRules, ourName } from "./v2/names.ts"
export { packParts, storedMessage } from "./v2/parts.ts"
