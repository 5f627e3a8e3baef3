import type { Source } from "../../settings.ts"
import { anyForge, gitea, github, gitlab } from "./forges.ts"
import { eventbridge, generic, slack, stripe } from "./services.ts"
import type { Sender } from "./signatures.ts"
import { createSns } from "./sns.ts"
import { standard } from "./standard.ts"

/** The route's `source` selects the signature scheme, so a request cannot choose a weaker one. */
export const SENDERS: Record<Source, Sender> = {
  auto: anyForge,
  github,
  gitea,
  forgejo: gitea,
  gitlab,
  standard,
  slack,
  stripe,
  eventbridge,
  sns: createSns(),
  generic,
}
