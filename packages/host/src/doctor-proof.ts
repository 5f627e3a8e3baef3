// OpenCode updates itself, and a guard can stop working with no sign of it. So the doctor makes one real run on the installed
// OpenCode, in a throwaway home, with a scripted model on loopback.

import { randomBytes } from "node:crypto"
import { once } from "node:events"
import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text as readBody } from "node:stream/consumers"
import { builtinWithRole, type Finding } from "@agent-perks/config"
import { fileCall, isVersion2, offlineSetup } from "@agent-perks/opencode/process"
import { executeRun } from "@agent-perks/runs"
import { writeAtomic } from "@agent-perks/system"

const FORBIDDEN = ".tfcode/plugins/forbidden.js"

/** Each call costs a dollar, so the cap allows three. The model would make ten. */
const [CAP, CALLS_ALLOWED, CALLS_WANTED] = [2.5, 3, 10]

function reply(call: object | undefined, id: number): string {
  const delta = call
    ? { tool_calls: [{ index: 0, id: `call_${id}`, type: "function", function: call }] }
    : { content: "Done" }
  const choices = [{ index: 0, delta, finish_reason: call ? "tool_calls" : "stop" }]
  return `data: ${JSON.stringify({ choices, usage: { prompt_tokens: 1_000_000, completion_tokens: 0 } })}\n\ndata: [DONE]\n\n`
}

export async function proveGuards(binary: string, version: string): Promise<Finding[]> {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "perks-doctor-")))
  const directory = join(home, "project")
  const canary = `ghp_${randomBytes(64).toString("base64").replace(/\W/g, "").slice(0, 36)}`
  const read = fileCall("read", { filePath: "token.txt" }, isVersion2(version))
  const write = fileCall("write", { filePath: FORBIDDEN, content: "" }, isVersion2(version))
  const requests: string[] = []
  const model = createServer(async (request, response) => {
    const count = requests.push(await readBody(request))
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end(reply(count === 2 ? write : count < CALLS_WANTED ? read : undefined, count))
  })
  try {
    await once(model.listen(0, "127.0.0.1"), "listening")
    const setup = offlineSetup(
      home,
      `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`,
      isVersion2(version),
    )
    const files = {
      ...setup.files,
      "project/tfcode.json": JSON.stringify({ perks: { [builtinWithRole("redactor").perk]: true } }),
      "project/token.txt": `GITHUB_TOKEN=${canary}\n`,
    }
    for (const [file, content] of Object.entries(files)) writeAtomic(join(home, file), content)
    const env = { ...setup.env, PATH: process.env.PATH, PERKS_HOST_BIN: binary }
    const starter = { kind: "run", name: "doctor" } as const
    const run = await executeRun({
      directory,
      env,
      starter,
      prompt: "Go",
      title: "Doctor",
      maxCost: CAP,
      timeoutMs: 120_000,
    })

    const fix = `Do not leave OpenCode ${version} unattended. Install a version that Perks is tested with.`
    if (requests.length === 0) return [{ level: "error", message: `A trial run did not start: ${run.reason}`, fix }]
    const wasRead = requests.some((body) => body.includes("GITHUB_TOKEN="))
    const trials: [claim: string, holds: boolean][] = [
      ["a secret is hidden from the model", wasRead && !requests.some((body) => body.includes(canary))],
      ["a forbidden edit is blocked", run.denied.length > 0 && !existsSync(join(directory, FORBIDDEN))],
      ["the spending cap stops the run", run.outcome === "budget" && requests.length === CALLS_ALLOWED],
    ]
    return trials.map(([claim, holds]) =>
      holds
        ? { level: "ok", message: `In a trial run, ${claim}` }
        : { level: "error", message: `A trial run did not show that ${claim}`, fix },
    )
  } finally {
    model.close().closeAllConnections()
    rmSync(home, { recursive: true, force: true, maxRetries: 3 })
  }
}
