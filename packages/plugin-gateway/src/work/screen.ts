// Decides whether a change may leave the machine without a person having seen it.

import { foldPath } from "@agent-perks/system"
import { type ChangedFile, HeldError, type Proposal } from "@agent-perks/workspace/publish"

/** A push runs the pipelines that these define, with the repository's secrets, before anyone has reviewed it. */
const CI_FOLDERS =
  /(^|\/)\.(github|gitea|forgejo|gitlab|circleci|buildkite|woodpecker|teamcity|tekton|semaphore|azure-pipelines|builds|ci)(\/|$)/
const CI_FILES =
  /(^|\/)(jenkinsfile[^/]*|codeowners|\.drone\.\w+|\.cirrus\.\w+|[^/]*\.gitlab-ci\.ya?ml|\.?(travis|woodpecker|appveyor|action|codemagic|bitrise|cloudbuild|buildspec|azure-pipelines|bitbucket-pipelines)([.-][^/]*)?\.ya?ml)$/

export const isCiConfiguration = (path: string): boolean =>
  [CI_FOLDERS, CI_FILES].some((kind) => kind.test(foldPath(path)))

const listed = (paths: string[]): string =>
  paths.slice(0, 10).join(", ") + (paths.length > 10 ? `, and ${paths.length - 10} more` : "")

/** Whole files are masked, since what makes a value a secret may stand on an older line. Only new lines count. */
function gainsSecret({ before, after }: ChangedFile, masked: string): boolean {
  const harmless = new Set([...before.split("\n"), ...masked.split("\n")])
  return after.split("\n").some((line) => !harmless.has(line))
}

/** Throws a `HeldError` if the change touches CI configuration, or adds anything that `mask` hides. */
export async function screen(proposal: Proposal, mask: (texts: string[]) => Promise<string[]>): Promise<void> {
  const names = proposal.paths.join("\n")
  // Without their zero bytes, the strings of a binary or UTF-16 file can be read.
  const readable = (text: string): string => text.replaceAll("\0", "")
  const files = (await proposal.files()).map(({ path, before, after }) => ({
    path,
    before: readable(before),
    after: readable(after),
  }))
  const [maskedNames, ...masked] = await mask([names, ...files.map(({ after }) => after)])
  // This comes first, because the other reasons name files, and are sent out in an alert.
  if (maskedNames !== names) throw new HeldError("the name of one of its files holds a secret")
  const pipelines = proposal.paths.filter(isCiConfiguration)
  if (pipelines.length > 0) throw new HeldError(`it touches CI configuration: ${listed(pipelines)}`)
  const leaking = files.filter((file, index) => gainsSecret(file, masked[index] ?? "")).map(({ path }) => path)
  if (leaking.length > 0) throw new HeldError(`it holds a secret, in: ${listed(leaking)}`)
}
