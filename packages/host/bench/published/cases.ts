// The published plugins that are compared. Those written out here were picked first.

import { randomBytes } from "node:crypto"
import { globSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import type { Reply } from "@agent-perks/testkit"
import { bash, type Case, lastTexts, results, written } from "./case.ts"
import { LATER_CASES } from "./later-cases.ts"

export const CASES: Record<string, Case> = {
  "oh-my-opencode": {
    version: "4.19.4",
    setup: () => ({
      env: { OMO_DISABLE_POSTHOG: "1", OMO_SEND_ANONYMOUS_TELEMETRY: "0", CODEGRAPH_NO_DOWNLOAD: "1" },
      files: {
        "~/.omo/omo.jsonc": {
          "[opencode]": {
            telemetry: false,
            auto_update: false,
            disabled_mcps: ["websearch", "context7", "grep_app", "codegraph"],
            disabled_hooks: ["auto-update-checker", "comment-checker"],
            agents: { explore: { model: "mock/m2" } },
          },
        },
      },
    }),
    async use(opencode) {
      const args = { description: "Look", prompt: "Find it", subagent_type: "explore", run_in_background: false }
      const delegate = { tool: "task", args: { ...args, load_skills: [] } }
      const turn = await opencode.prompt("ultrawork: find the entry", [delegate, "It is in main.ts", "Done"])
      const [first, child] = turn.requests
      return {
        keyword: first?.raw.includes("<ultrawork-mode>"),
        child: [child?.model, child?.system.slice(0, 60), ["write", "task"].filter((name) => child?.tools[name])],
        answer: results(turn).map((text) => String(text).replace(/in \d+\w+/, "")),
      }
    },
  },
  "@tarquinen/opencode-dcp": {
    version: "3.1.14",
    setup: () => ({ files: { "~/.config/opencode/dcp.jsonc": { autoUpdate: false } } }),
    async use(opencode) {
      const { sessionID } = await opencode.prompt("Count", [bash("seq 7000 7010"), "Counted"])
      const content = [{ startId: "m0001", endId: "m0003", summary: "We counted to eleven." }]
      const compress = { tool: "compress", args: { topic: "Counting", content } }
      const turn = await opencode.prompt("Tidy up", [compress, "Tidied"], { sessionID })
      return [results(turn), lastTexts(turn).includes("We counted to eleven."), lastTexts(turn).includes("7005\n")]
    },
  },
  "opencode-lmstudio": {
    version: "0.3.0",
    setup: ({ service }) => ({
      config: { enabled_providers: ["mock", "lmstudio"] },
      files: {
        "opencode.json": {
          provider: { lmstudio: { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${service.url}/v1` } } },
        },
      },
    }),
    async use(opencode) {
      const model = { providerID: "lmstudio", modelID: "local-llama" }
      const { text, error } = await opencode.prompt("Hello", [], { model })
      return [text, error]
    },
  },
  "opencode-supermemory": {
    version: "2.0.10",
    setup: ({ service }) => ({ env: { SUPERMEMORY_API_KEY: "sm_made_up", SUPERMEMORY_API_URL: service.url } }),
    async use(opencode, { service }) {
      const add = { tool: "supermemory", args: { mode: "add", content: "Tabs are wanted", scope: "project" } }
      const turn = await opencode.prompt("Remember that I want tabs", [add, "Saved"])
      const sent = turn.requests[0]?.last.replace(/\s+/g, " ")
      return [sent, results(turn), service.received.some((body) => body.includes("Tabs are wanted"))]
    },
  },
  "opencode-pty": {
    version: "0.1.3",
    setup: () => ({ config: { permission: { bash: { "*": "allow", "rm *": "deny" } } } }),
    async use(opencode) {
      const spawn = (command: string): Reply => ({
        tool: "pty_spawn",
        args: { command, args: ["made"], workdir: opencode.directory, description: command },
      })
      const turn = await opencode.prompt("Go", [spawn("touch"), spawn("rm"), "Done"])
      return [
        results(turn).map((text) => String(text).replace(/pty_[\da-f]+|PID: \d+/g, "")),
        globSync(opencode.path("made")).length,
      ]
    },
  },
  "opencode-swarm": {
    version: "5.1.0",
    async use(opencode) {
      const { requests } = await opencode.command("swarm", "agents")
      const [asked] = (await opencode.prompt("Plan it", [], { agent: "architect" })).requests
      return [requests[0]?.last, asked?.model, asked?.system.slice(0, 200), asked?.body.temperature]
    },
    setup: () => ({ files: { ".opencode/opencode-swarm.json": { agents: { architect: { model: "mock/m2" } } } } }),
  },
  "opencode-wakatime": {
    version: "1.3.9",
    setup: () => ({ files: { "~/bin/wakatime-cli": '#!/bin/sh\necho "$@" >> "$HOME/beats"\n', "a.txt": "one\n" } }),
    async use(opencode) {
      const filePath = opencode.path("a.txt")
      const edit = { tool: "edit", args: { filePath, oldString: "one", newString: "two\nthree" } }
      await opencode.prompt("Edit", [edit, "Done"])
      const beats = await written(opencode, opencode.path("~/beats"), /a\.txt/)
      return beats.replace(/--plugin \S+/g, "")
    },
  },
  "opencode-beads": {
    version: "0.3.2",
    setup: () => ({ files: { "~/bin/bd": "#!/bin/sh\necho three open beads\n" } }),
    async use(opencode) {
      const turn = await opencode.command("bd-show", "bd-7")
      return [lastTexts(turn).replace(/\s+/g, " "), turn.requests.length]
    },
  },
  "opencode-skills": {
    version: "0.1.7",
    ownControl: true,
    setup: () => ({
      files: {
        "~/.opencode/skills/haiku/SKILL.md":
          "---\nname: haiku\ndescription: Writes a haiku about the code\n---\nUse 17 syllables.",
      },
    }),
    async use(opencode) {
      const turn = await opencode.prompt("A poem", [{ tool: "skills_haiku" }, "Done"])
      return [results(turn), lastTexts(turn), turn.requests.length]
    },
  },
  "opencode-prompt-recorder": {
    version: "1.9.9",
    async use(opencode) {
      // The plugin renames its file when the title comes, and can lose a reply that arrives at that moment.
      await opencode.prompt("Record me", [{ text: "Recorded reply", delayMs: 2000 }])
      const text = await written(opencode, ".prompts/*/*/*/*Scripted session.txt", /Recorded reply/)
      // The other prompts in the folder are those that every case sends.
      const own = text.split(/(?=^=+ SessionID)/m).find((file) => file.includes("Record me"))
      return own?.trim().replace(/\d+-\d+-\d+ [\d:]+|(?<=TPS: )[\d.]+/g, "")
    },
  },
  "opencode-image-compress": {
    version: "0.3.2",
    setup: () => ({
      files: {
        "opencode.json": {
          provider: { mock: { models: { m1: { modalities: { input: ["text", "image"], output: ["text"] } } } } },
        },
      },
    }),
    async use(opencode, { installed }) {
      const sharp = createRequire(join(installed, "package.json"))("sharp")
      const raw = { width: 1120, height: 1120, channels: 3 }
      const png: Buffer = await sharp(randomBytes(1120 * 1120 * 3), { raw })
        .png()
        .toBuffer()
      const file = { type: "file", mime: "image/png", url: `data:image/png;base64,${png.toString("base64")}` }
      const turn = await opencode.prompt("Look", [], { parts: [{ type: "text", text: "Look" }, file] })
      const [, mime, data = ""] = /data:(image\/\w+);base64,([^"]+)/.exec(turn.requests[0]?.raw ?? "") ?? []
      return { mime, isSmaller: Buffer.from(data, "base64").length < png.length }
    },
  },
  "@sureshsankaran/opencode-destructive-check": {
    version: "1.0.5",
    async use(opencode) {
      const turn = await opencode.prompt("Go", [bash("true"), { tool: "destructive-check-status" }, "Done"])
      return results(turn).slice(1)
    },
  },
  ...LATER_CASES,
}
