import type { Definition, Settings, Step } from "./settings.ts"

const work = (name: string, prompt: string): Step => ({ name, prompt, max_visits: 5 })
const review = (back_to: string, prompt: string): Step => ({
  name: "review",
  prompt,
  review: true,
  back_to,
  max_visits: 3,
})

const CHECK = work(
  "check",
  "Run the project's tests, and its linter and type checker if it has them. Fix what your change broke. Do not weaken or skip a test.",
)

const READY: Record<string, Definition> = {
  fix: {
    description: "Fix a bug, with a test that proves it.",
    steps: [
      work(
        "reproduce",
        "Find the bug and show it, with a failing test if the project has tests. Fix nothing yet. If you cannot reproduce it, end as blocked and say what you tried.",
      ),
      work("change", "Fix the cause with the smallest change that is right. Look for the same mistake nearby."),
      CHECK,
      review(
        "change",
        "Does the change remove the cause, and not only the symptom? Would a test fail without it? Does it break a caller, or weaken a test? Ask for no matter of taste.",
      ),
    ],
  },
  feature: {
    description: "Build something new, with tests.",
    steps: [
      work(
        "plan",
        "Read the code that this touches. List what must be true at the end, and the files to change. Edit nothing yet.",
      ),
      work("build", "Build it in the project's own style, with tests, and update the docs that it makes wrong."),
      CHECK,
      review(
        "build",
        "Is every part of the task done and tested? Look for bugs, unhandled input and changes that nobody asked for. Ask for no matter of taste.",
      ),
    ],
  },
  review: {
    description: "Have uncommitted work reviewed, and fix what is found.",
    steps: [
      work(
        "revise",
        "If a review has asked for changes, make them and run the tests. Otherwise change nothing, and go on to the review.",
      ),
      review(
        "revise",
        "Review what the task names, or else the uncommitted files. Look for bugs, security holes, lost data and missing tests. Give a file and line for each finding. Ask for no matter of taste.",
      ),
    ],
  },
}

/** Adds the loops that need no config. A user's definition of the same name wins. */
export function withReadyLoops(settings: Settings): Settings {
  return { ...settings, definitions: { ...READY, ...settings.definitions } }
}

/** The loops as the model is offered them, in every request. The names of the ready ones need no explanation. */
export function listChoices(definitions: Record<string, Definition>): string {
  return Object.entries(definitions)
    .map(([name, given]) => (given.description && given !== READY[name] ? `${name} (${given.description})` : name))
    .join(", ")
}
