// `--allow`: permissions that the user has approved in advance for one run.

import { matchesWildcard, TOOLS } from "@agent-perks/opencode"

/** A grant names its permission before a colon. Without one, it is a pattern for shell commands. */
function parseGrant(grant: string): { permission: string; pattern: string } {
  const [, permission = TOOLS.shell, pattern = grant] = /^([\w-]+):(.+)$/s.exec(grant) ?? []
  return { permission, pattern }
}

/** The grants that would cover what a prompt asks for and `grants` do not. A command line asks for each of its commands. */
export function missingGrants(grants: string[], permission: string, patterns: string[]): string[] {
  const own = grants.map(parseGrant).filter((grant) => grant.permission === permission)
  // As in OpenCode's own rules, `git push *` also covers a bare `git push`.
  const covers = (asked: string): boolean =>
    own.some(({ pattern }) => matchesWildcard(asked, pattern) || `${asked} *` === pattern)
  return (patterns.length > 0 ? patterns : ["*"])
    .filter((asked) => !covers(asked))
    .map((asked) =>
      permission === TOOLS.shell && parseGrant(asked).pattern === asked ? asked : `${permission}:${asked}`,
    )
}
