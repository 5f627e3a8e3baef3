// The shop, with a list, and an agent that has a script for each of its tasks.
import { afterEach } from "bun:test"
import { bash } from "../runs/runs.fixture.ts"
import { shop } from "../runs/shop.fixture.ts"

export const list = (...titles) => titles.map((title) => `- [ ] ${title}\n`).join("")

export const DONE = "It is done.\n[goal:complete]"
export const asks = (question) => `${question}\n[goal:blocked]`
export const does = (command, more) => [bash(command, more), DONE]

/** Adds a function in a file of its own, with a test, so that it conflicts with nothing. */
export const adds = (name, body = "echo 1") =>
  `mkdir -p more; echo '${name}() { ${body}; }' > more/${name}.sh; echo '. ./more/${name}.sh; test $(${name}) = 1' > test/${name}.sh`

/** Returns a function that makes a shop with `TODO.md`. `scripts` has the agent's replies for each task, by a word of its title. */
export function useBacklogs() {
  const made = []
  afterEach(() => Promise.all(made.splice(0).map((here) => here.dispose())))
  return async (list, scripts, { files, runs = { max_parallel: 3 }, ...options } = {}) => {
    const here = await shop({ ...options, runs, files: { "TODO.md": list, ...files } })
    made.push(here)
    const asked = {}
    here.model.otherwise = async (request) => {
      const word = Object.keys(scripts).find((word) =>
        new RegExp(`(/goal |objective>\\\\n)([^\\\\"<.]* )?${word}\\b`).test(request.raw),
      )
      asked[word] = [...(asked[word] ?? []), request]
      const step = scripts[word]?.shift() ?? DONE
      return typeof step === "function" ? step(request) : step
    }
    return {
      ...here,
      asked,
      /** The subjects of the commits that a backlog's branch has, oldest first. */
      subjects: async ({ change }) =>
        (await here.sh(`git log --reverse --format=%s ${change.base}..${change.branch}`)).trim().split("\n"),
      /** Whether the check passes on every commit that the branch has ever pointed to. */
      wasAlwaysGreen: async ({ change }) =>
        (await here.sh(`for commit in $(git reflog --format=%H ${change.branch}); do
          rm -rf ~/try; mkdir ~/try; git archive $commit | tar xC ~/try; cp -r node_modules ~/try
          (cd ~/try; HOME=$PWD ./check >/dev/null 2>&1) && echo green || echo red; done | sort -u`)) === "green\n",
    }
  }
}

export const states = ({ tasks }) => tasks.map(({ status }) => status)
