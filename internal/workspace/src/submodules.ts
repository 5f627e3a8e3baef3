// A clone gets each submodule that the user has checked out. What the agent changes in one comes back as a branch of that submodule,
// to whose commit the run's own branch points.
// Perks keeps a git folder of its own for each, beside the clone, so it never has to trust the one that the agent's git has used.

import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { configEntry, type Env, type Git, gitIn, listFolder, realTarget } from "@agent-perks/system"
import { branchOf } from "./branches.ts"
import { type Checkout, requireCheckout, type Survey, snapshot, surveyOf } from "./checkout.ts"
import { stageAll } from "./commits.ts"
import { noticeFiltered, showFiltered, storeFiltered } from "./filters.ts"
import { digestOf, pathsOf } from "./folder.ts"
import type { Preparing, Ready } from "./record.ts"
import { refsOf, remoteHeadsOf, skeletonOf, writeFiles } from "./repository.ts"
import { commitTree, gitlinksOf, isUnder, type Links, stageLinks } from "./trees.ts"

/** A submodule in a clone. */
export interface Submodule {
  /** From the clone's root. */
  path: string
  /** The commit of its files as the agent found them. There is none if the user has not checked it out. */
  start?: string
  /** Whether `start` holds an earlier run's change. */
  isContinued?: boolean
  hasFilters?: boolean
}

export interface UserSubmodule {
  checkout: Checkout
  survey: Survey
}

/** The user's submodules that are checked out, at any depth, by their path from the root. */
export async function surveySubmodules(root: string, paths: string[], env: Env): Promise<Map<string, UserSubmodule>> {
  const found = new Map<string, UserSubmodule>()
  const queue = [...paths]
  for (const path of queue) {
    if (!existsSync(join(root, path, ".git"))) continue
    const checkout = await requireCheckout(join(root, path), env)
    const survey = await surveyOf(checkout, env)
    found.set(path, { checkout, survey })
    queue.push(...(survey.submodules ?? []).map((inner) => `${path}/${inner}`))
  }
  return found
}

function placesOf(env: Env, workspace: Preparing | Ready, path: string) {
  const { folder, tree: top } = pathsOf(env, workspace)
  const [tree, gitFolder] = [join(top, path), join(folder, "submodules", digestOf(path))]
  const git = gitIn(tree, env, { env: { GIT_DIR: gitFolder, GIT_WORK_TREE: tree } })
  return { tree, gitFolder, index: join(gitFolder, "index"), git }
}

const inside = (path: string, paths: string[]): string[] =>
  paths.filter((other) => other !== path && isUnder(other, path)).map((other) => other.slice(path.length + 1))

export interface SubmoduleRequest {
  users: Map<string, UserSubmodule>
  /** Whether to leave out the user's uncommitted work. */
  clean: boolean
  copied: string[]
}

/** The run's branch that holds `commit` of a submodule, if there is one and the user has not merged it. */
export async function unmergedBranchAt(git: Git, commit: string): Promise<string | undefined> {
  const listing = await git([
    "for-each-ref",
    "--no-merged=HEAD",
    "--format=%(objectname) %(refname:strip=2)",
    `refs/heads/${branchOf("*")}`,
  ])
  return listing
    .split("\n")
    .findLast((line) => line.startsWith(commit))
    ?.split(" ")[1]
}

/** Fills the submodules that `git` has in its index. `above` is the path of that repository in the clone. */
export async function fillSubmodules(
  env: Env,
  workspace: Preparing,
  request: SubmoduleRequest,
  git: Git,
  above = "",
): Promise<Submodule[]> {
  const filled: Submodule[] = []
  for (const link of await gitlinksOf(git)) {
    const path = above + link.path
    const own = placesOf(env, workspace, path)
    if (realTarget(dirname(own.tree)) !== dirname(own.tree)) throw new Error(`${path} leads out of the workspace`)
    for (const folder of [own.tree, own.gitFolder]) rmSync(folder, { recursive: true, force: true })
    mkdirSync(own.tree, { recursive: true })
    const user = request.users.get(path)
    if (!user) {
      filled.push({ path })
      continue
    }
    const { checkout, survey } = user
    const [skeleton, refs] = await Promise.all([skeletonOf(checkout, inside(path, request.copied)), refsOf(checkout)])
    const earlier = await unmergedBranchAt(checkout.git, link.commit)
    let start = earlier || request.clean ? link.commit : checkout.head
    writeFiles(own.gitFolder, { ...skeleton, HEAD: `${start}\n`, "packed-refs": refs })
    if (!earlier && !request.clean && survey.changed.length > 0) {
      const scratch = {
        GIT_INDEX_FILE: join(own.gitFolder, "snapshot"),
        GIT_OBJECT_DIRECTORY: join(own.gitFolder, "objects"),
      }
      start = await commitTree(
        own.git,
        await snapshot(checkout, survey, scratch),
        start,
        "Uncommitted work in the checkout",
      )
    }
    await own.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", start])
    if (survey.hasFilters) await showFiltered(checkout, { ...own, commit: start }, survey.changed)

    const agents = join(pathsOf(env, workspace).gitFolder, "modules", digestOf(path))
    cpSync(own.gitFolder, agents, { recursive: true, preserveTimestamps: true })
    writeFiles(agents, {
      ...(await remoteHeadsOf(checkout)),
      HEAD: `${start}\n`,
      config: skeleton.config + configEntry(`core.worktree\n${relative(agents, own.tree)}`),
    })
    writeFileSync(join(own.tree, ".git"), `gitdir: ${relative(own.tree, agents)}\n`)
    filled.push({ path, start, isContinued: Boolean(earlier), hasFilters: survey.hasFilters })
    filled.push(...(await fillSubmodules(env, workspace, request, own.git, `${path}/`)))
  }
  return filled
}

/** Puts what the agent has changed in each submodule on a branch of the user's submodule, with a warning for each. */
export async function collectSubmodules(env: Env, workspace: Ready): Promise<{ links: Links; warnings: string[] }> {
  const { run, root, copied, message, readyAt, submodules = [] } = workspace
  const links: Links = new Map()
  const warnings: string[] = []
  // The innermost come first, since the commit of the one around them has to point at theirs.
  for (const { path, start, isContinued, hasFilters } of submodules.toReversed()) {
    const { tree, gitFolder, index, git } = placesOf(env, workspace, path)
    const isThere = existsSync(tree) && realTarget(tree) === tree
    if (!isThere) warnings.push(`It also removed the submodule ${path}. That has not come back.`)
    else if (!start && listFolder(tree).length > 0)
      warnings.push(`It also wrote in the submodule ${path}, which you have not checked out. That has not come back.`)
    if (!isThere || !start) continue

    const checkout = await requireCheckout(join(root, path), env)
    rmSync(`${index}.lock`, { force: true })
    if (hasFilters) await noticeFiltered(checkout, git, tree, readyAt)
    await stageLinks(git, links, `${path}/`)
    const staged = await stageAll(git, inside(path, copied), start, tree)
    const files = hasFilters ? await storeFiltered(checkout, git, tree, start, staged) : staged
    const isUnchanged = files === (await git(["rev-parse", `${start}^{tree}`]))
    if (isUnchanged && !isContinued) continue
    const commit = isUnchanged ? start : await commitTree(git, files, start, message)
    links.set(path, commit)
    await git(["update-ref", "refs/collected", commit])
    const branch = branchOf(run)
    const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"]
    await checkout.git([
      "-c",
      "protocol.file.allow=always",
      "fetch",
      ...flags,
      gitFolder,
      `+refs/collected:refs/heads/${branch}`,
    ])
    warnings.push(
      `It also changed the submodule ${path}. That is on the branch ${branch} of the submodule, for you to merge or delete there.`,
    )
  }
  return { links, warnings: warnings.toReversed() }
}
