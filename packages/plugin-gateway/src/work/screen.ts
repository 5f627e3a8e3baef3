// Decides whether a change may leave the machine without a person having seen it.

import type { Masker } from "@agent-perks/builtin"
import type { Change } from "@agent-perks/ledger"
import type { Screening } from "@agent-perks/runs"
import { foldPath, messageOf } from "@agent-perks/system"
import { type ChangedFile, changedFiles } from "@agent-perks/workspace"
import type { Setup } from "../config/load.ts"
import { scrub } from "../config/secrets.ts"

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

type Changed = Awaited<ReturnType<typeof changedFiles>>

/** Why a change has to be held, if it touches CI configuration or adds anything that `mask` hides. */
export async function whyHeld(
  { paths, files }: Changed,
  mask: (text: string) => Promise<string>,
): Promise<string | undefined> {
  // This comes first, because the other reasons name files, and are sent out in an alert.
  if ((await mask(paths.join("\n"))) !== paths.join("\n")) return "the name of one of its files holds a secret"
  const pipelines = paths.filter(isCiConfiguration)
  if (pipelines.length > 0) return `it touches CI configuration: ${listed(pipelines)}`
  const leaking: string[] = []
  for (const file of await files()) {
    // Without their zero bytes, the strings of a binary or UTF-16 file can be read.
    const [before = "", after = ""] = [file.before, file.after].map((text) => text.replaceAll("\0", ""))
    if (gainsSecret({ ...file, before, after }, await mask(after))) leaking.push(file.path)
  }
  return leaking.length > 0 ? `it holds a secret, in: ${listed(leaking)}` : undefined
}

export async function screen(setup: Setup, directory: string, change: Change, masker: Masker): Promise<Screening> {
  if (!masker.isOn) return { held: "VibeGuard was not running, so it could not be checked for secrets" }
  const mask = async (text: string): Promise<string> => scrub(setup, await masker.mask(text))
  const checking = changedFiles(directory, setup.config.env, change).then((changed) => whyHeld(changed, mask))
  return { held: await checking.catch(messageOf) }
}
