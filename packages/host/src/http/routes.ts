import type { Manifests } from "@agent-perks/agent-manifests/api"
import { type ConfigOptions, loadConfig } from "@agent-perks/config"
import { messageOf } from "@agent-perks/system"
import { type Context, Hono } from "hono"
import { bodyLimit } from "hono/body-limit"
import { listPerks } from "../perks/state.ts"
import { switchPerks } from "../perks/switch.ts"

const MAX_BODY_BYTES = 2 * 1024 * 1024

/** The HTTP status for each `code` of the errors that perks and manifests throw. */
const STATUS: Record<string, number> = { invalid: 400, unattended: 403, off: 403, unknown: 404, conflict: 409 }

export const failure = (status: number, error: string, headers?: HeadersInit): Response =>
  Response.json({ error }, { status, headers })

/** The HTTP API of one project. It reads the files afresh for each request, starts no plugin, and checks no token. */
export function createRoutes(place: ConfigOptions): (request: Request) => Promise<Response> {
  async function manifests(): Promise<Manifests> {
    const config = await loadConfig(place)
    if (!config.builtin("plugins").on)
      throw Object.assign(new Error("The plugins perk is off. POST /plugin/plugins/enable first."), { code: "off" })
    return (await import("@agent-perks/agent-manifests/api")).openManifests(config)
  }

  const list = async (): Promise<Response> => Response.json(listPerks(await loadConfig(place)))
  const name = (context: Context): string => context.req.param("name") ?? ""

  const toggle = (on: boolean) =>
    async function switchPerk(context: Context): Promise<Response> {
      const [state] = await switchPerks(place, [name(context)], on)
      if (!state?.overridden) return Response.json(state)
      return Response.json({ ...state, error: `${state.source} overrides ${state.file}` }, { status: 409 })
    }

  const app = new Hono()
  const onError = (): Response => failure(413, `The body is over ${MAX_BODY_BYTES} bytes`)
  app.use(bodyLimit({ maxSize: MAX_BODY_BYTES, onError }))
  app.get("/plugin/builtin", list)
  app.get("/builtin", list)
  for (const prefix of ["/plugin", "/builtin"]) {
    app.post(`${prefix}/:name/enable`, toggle(true))
    app.post(`${prefix}/:name/disable`, toggle(false))
  }
  app.get("/plugin/agent", async () => Response.json((await manifests()).list()))
  app.get("/plugin/agent/:name", async (context) => Response.json((await manifests()).read(name(context))))
  app.put("/plugin/agent/:name", async (context) => {
    const all = await manifests()
    const change = all.planUpload(name(context), await context.req.text())
    await change.apply()
    return Response.json(all.read(name(context)), { status: change.creates ? 201 : 200 })
  })
  app.delete("/plugin/agent/:name", async (context) => {
    await (await manifests()).planDelete(name(context)).apply()
    return Response.json({ deleted: name(context) })
  })
  app.post("/plugin/agent/:name/test", async (context) =>
    Response.json(await (await manifests()).test(name(context), await context.req.text())),
  )
  app.notFound(({ req }) => failure(404, `There is no route ${req.method} ${req.path}`))
  app.onError((error) => failure(STATUS[(error as { code?: string }).code ?? ""] ?? 500, messageOf(error)))
  return async (request) => app.fetch(request)
}
