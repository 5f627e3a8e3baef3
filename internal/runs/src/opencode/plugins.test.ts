import { expect, test } from "bun:test"
import { loadConfig, parseTask } from "@agent-perks/config"
import { createSandbox } from "@agent-perks/testkit"
import { choosePlugins } from "./plugins.ts"

const [HUB, GUARD, GOAL] = ["agent-perks/plugin", "@agent-perks/plugin-vibeguard", "@agent-perks/plugin-goal"]
const ours = (settings) => ({ "tfcode.json": settings })
const OWN = { ".tfcode/plugins/guard.js": "" }
const MASKING = ours({ perks: { vibeguard: true } })

test("with no settings and no hub, a run gets both default guards, or is told how to go without", async () => {
  await using sandbox = await createSandbox({ guards: ["vibeguard", "sandbox"] })
  const config = await loadConfig({ directory: sandbox.directory, env: sandbox.env })
  expect(choosePlugins(config, "", (name) => (name === GUARD ? name : undefined))).toMatchObject({
    urls: [GUARD],
    errors: [expect.stringMatching(/needs sandbox.*perks disable sandbox/)],
  })
})

test.each([
  ["nothing is on", {}, "Go", [HUB, GUARD], [HUB], undefined],
  ["a guard is in a folder", OWN, "Go", [HUB], [HUB], undefined],
  ["a guard is listed where OpenCode does not look", ours({ plugin: [GUARD] }), "Go", [HUB], [HUB], undefined],
  ["only VibeGuard is installed", MASKING, "Go", [GUARD], [GUARD], undefined],
  ["OpenCode lists the hub", { ...OWN, "opencode.json": { plugin: ["agent-perks"] } }, "Go", [], [], undefined],
  ["nothing can load a guard", OWN, "Go", [], [], "Nothing loads your plugins guard"],
  ["nothing can load VibeGuard", MASKING, "Go", [], [], "The run needs vibeguard"],
  ["a goal's perk is not set", {}, "/goal Go", [HUB, GOAL], [HUB, GOAL], undefined],
  ["a goal's perk is off", ours({ perks: { goal: false } }), "/goal Go", [HUB, GOAL], [HUB], "perks.goal"],
])("a run gets what it needs, or is refused, when %s", async (_, files, prompt, installed, urls, problem) => {
  await using sandbox = await createSandbox({ files })
  const config = await loadConfig({ directory: sandbox.directory, env: sandbox.env })
  expect(
    choosePlugins(config, parseTask(prompt).kind, (name) => installed.find((known) => known === name)),
  ).toMatchObject({
    urls,
    errors: problem ? [expect.stringContaining(problem)] : [],
  })
})
