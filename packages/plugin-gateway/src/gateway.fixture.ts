import { createHmac } from "node:crypto"
import { join } from "node:path"
import { text as readBody } from "node:stream/consumers"
import { loadConfig } from "@agent-perks/config"
import { createSandbox, freePort, listen, type SandboxOptions, waitFor } from "@agent-perks/testkit"
import { summary } from "./cli/deliveries.ts"
import { loadSetup } from "./config/load.ts"
import { Store } from "./queue/store.ts"

export const SECRET = "a-secret-for-the-tests"
export const BIN = join(import.meta.dirname, "bin.ts")
export const PLUGIN = join(import.meta.dirname, "index.ts")
export const HUB = join(import.meta.dirname, "../../host/src/index.ts")
/** Imported by its path, because the benchmark brings this file to the type checker, and that fixture has no types. */
const SCRIPTED = join(import.meta.dirname, "../../../internal/runs/src/scripted.fixture.ts")

export const hex = (body: string, secret = SECRET) => createHmac("sha256", secret).update(body).digest("hex")

interface Sending {
  id?: string
  event?: string
  secret?: string
}

/** A request as GitHub sends it. */
export function fromGitHub(payload: unknown, how: Sending = {}) {
  const { id = crypto.randomUUID(), event = "issues", secret = SECRET } = how
  const body = typeof payload === "string" ? payload : JSON.stringify(payload)
  const ours = { "x-github-event": event, "x-hub-signature-256": `sha256=${hex(body, secret)}` }
  return { method: "POST", body, headers: { ...ours, ...(id && { "x-github-delivery": id }) } }
}

/** A sandbox whose project has this `gateway` section, on a free port, beside any other `settings`. If `scripted`, its runs start no OpenCode. */
export async function gatewayProject(
  section: object,
  {
    perks = {},
    settings,
    scripted,
    ...options
  }: SandboxOptions & { perks?: object; settings?: object; scripted?: true } = {},
) {
  const port = await freePort()
  const sandbox = await createSandbox(options)
  if (scripted) (await import(SCRIPTED)).useScriptedBackend(sandbox)
  const configure = (gateway: object) =>
    sandbox.write({ "tfcode.json": { ...settings, perks, gateway: { port, secret: SECRET, ...gateway } } })
  configure(section)
  const url = `http://127.0.0.1:${port}`
  const spawn = (args: string[]) => sandbox.spawn([BIN, ...args])
  const project = {
    ...sandbox,
    port,
    url,
    configure,
    cli: (...args: string[]) => spawn(args).exited,
    setup: async () => loadSetup(await loadConfig({ directory: sandbox.directory, env: sandbox.env })),
    async start(...flags: string[]) {
      const child = spawn(["start", ...flags])
      const ready = flags.includes("--intake-only") ? /Listening|takes over/ : /Working|worker\. This/
      await waitFor(
        () => ready.test(child.output.stdout),
        () => `the gateway to start. It said: ${child.output.stderr}`,
      )
      return child
    },
    async send(route: string, payload: unknown, how?: Sending) {
      const response = await fetch(`${url}/webhooks/${route}`, fromGitHub(payload, how))
      return { code: response.status, ...(await response.json()) }
    },
    /** Reads the store itself, which is quicker than the command. */
    async store() {
      const store = new Store((await project.setup()).folder, () => {})
      sandbox.onDispose(() => store.close())
      project.store = async () => store
      return store
    },
    /** Waits for a state, and returns what `deliveries --json` would print. */
    async reaches(id: string, ...states: unknown[]) {
      const store = await project.store()
      const find = () => store.list({ id, limit: 1 })[0]
      const stored = await waitFor(
        () => states.includes(find()?.state) && find(),
        () => `${id} to be ${states}. It is ${JSON.stringify(find())}`,
        // Each run starts an OpenCode, which takes ten times as long on a loaded machine.
        100_000,
      )
      return summary(sandbox.env, stored)
    },
  }
  return project
}

/** An endpoint that records what is posted to it, and answers with `status`. */
export async function startSink() {
  const sink = {
    posts: [] as object[],
    status: 200,
    ...(await listen(async (request, response) => {
      const { status } = sink
      if (request.method === "GET") return void response.end("[]")
      sink.posts.push({
        status,
        path: request.url,
        headers: request.headers,
        body: JSON.parse(await readBody(request)),
      })
      response.writeHead(status).end("{}")
    })),
    [Symbol.asyncDispose]: () => sink.close(),
  }
  return sink
}
