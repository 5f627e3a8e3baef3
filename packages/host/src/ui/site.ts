// The addresses of `perks ui`. All lie in one folder, so that every link is relative and none has to know the token.

import { findRow, openLedger, readRow } from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { type Context, Hono } from "hono"
import { html } from "hono/html"
import { actionOf } from "./actions.ts"
import { ASSETS } from "./assets.ts"
import { backlogPage } from "./backlog.ts"
import { type Compared, diffView, fileView } from "./diff/view.ts"
import { historyPage } from "./history.ts"
import { errorPage, frame, type Page } from "./layout.ts"
import { noteLook } from "./looks.ts"
import { createNotices } from "./notices.ts"
import { panelsPage } from "./panels.ts"
import { runLink, type View } from "./parts.ts"
import { runPage, threadView } from "./run.ts"
import { listPage, todayPage } from "./today.ts"

const whole = (text: string | undefined): number | undefined =>
  /^\d{1,16}$/.test(text ?? "") ? Number(text) : undefined

/** The page that a form was sent from, as a relative address with the notice of its action. */
function wayBack(referrer: string | undefined, notice: number): string {
  const { pathname, searchParams } = URL.parse(referrer ?? "") ?? new URL("http://localhost/")
  searchParams.set("notice", `${notice}`)
  return `./${pathname.split("/").at(-1)}?${searchParams}`
}

export function createSite(env: Env, directory: string): (request: Request) => Response | Promise<Response> {
  const site = new Hono()
  const notices = createNotices()
  const rowOf = ({ req }: Context) => findRow(openLedger(env), req.query("id") ?? "")
  const comparedOf = (context: Context): Compared => ({
    row: rowOf(context),
    since: readRow(openLedger(env), context.req.query("since") ?? "")?.id,
  })

  function get(path: string, render: (context: Context) => Page | Promise<Page>): void {
    site.get(path, async (context) =>
      context.html(frame(await render(context), notices.find(whole(context.req.query("notice"))))),
    )
  }
  /** With `part` in its address, the browser is going to put it into another page. */
  function getPart(path: string, render: (context: Context) => Promise<View>): void {
    site.get(path, async (context) => {
      const view = await render(context)
      const back = html`<h1>A part of <a href="${runLink(rowOf(context).id)}">a run</a></h1>`
      return context.html(
        context.req.query("part") === undefined
          ? frame({ title: "A change", body: html`${back}${view}`, isWide: true })
          : view,
      )
    })
  }

  for (const [name, { type, text }] of Object.entries(ASSETS))
    site.get(`/${name}`, (context) => context.body(text, 200, { "content-type": `${type}; charset=utf-8` }))
  get("/", () => todayPage(openLedger(env)))
  get("/:list{needed|changed}", ({ req }) =>
    listPage(openLedger(env), req.param("list") as "needed" | "changed", req.query("from")),
  )
  get("/history", ({ req }) => historyPage(openLedger(env), req.query(), whole(req.query("from"))))
  get("/jobs", () => panelsPage(openLedger(env), directory))
  get("/run", (context) => {
    const row = rowOf(context)
    return (row.kind === "backlog" ? backlogPage : runPage)(openLedger(env), row)
  })
  getPart("/thread", (context) => threadView(openLedger(env), rowOf(context)))
  getPart("/diff", (context) => diffView(openLedger(env), comparedOf(context), whole(context.req.query("from"))))
  getPart("/file", (context) => {
    const [index = 0, from = 0] = ["index", "from"].map((name) => whole(context.req.query(name)))
    return fileView(openLedger(env), comparedOf(context), index, from)
  })

  site.post("/act", async (context) => {
    const form = new URLSearchParams(await context.req.text())
    const notice = await notices.perform(form, actionOf(openLedger(env), form), whole(context.req.query("ticket")))
    return context.redirect(wayBack(context.req.header("referer"), notice), 303)
  })
  site.post("/looked", (context) => {
    noteLook(openLedger(env))
    return context.body(null, 204)
  })

  site.notFound((context) => context.html(frame(errorPage("There is no such page.")), 404))
  site.onError((error, context) => {
    const isPart = context.req.query("part") !== undefined
    return context.html(
      isPart ? html`<p class="notice bad">${messageOf(error)}</p>` : frame(errorPage(messageOf(error))),
      400,
    )
  })
  return site.fetch
}
