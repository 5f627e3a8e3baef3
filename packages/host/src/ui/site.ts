// The addresses of `perks ui`. All lie in one folder, so that every link is relative and none has to know the token.

import { findRow, openLedger } from "@agent-perks/ledger"
import { type Env, messageOf } from "@agent-perks/system"
import { type Context, Hono } from "hono"
import { actOnRun } from "./actions.ts"
import { filePage } from "./diff.ts"
import { errorPage, ICON, type Notice, runLink } from "./layout.ts"
import script from "./live.js" with { type: "text" }
import { actOnPanel, panelsPage } from "./panels.ts"
import { runPage } from "./run.ts"
import style from "./style.css" with { type: "text" }
import { listPage, todayPage } from "./today.ts"

const KEPT_NOTICES = 50

const whole = (text: string | undefined): number | undefined =>
  /^\d{1,15}$/.test(text ?? "") ? Number(text) : undefined

export function createSite(env: Env, directory: string): (request: Request) => Response | Promise<Response> {
  const site = new Hono()
  const rowOf = ({ req }: Context) => findRow(openLedger(env), req.query("id") ?? "")
  const formOf = async ({ req }: Context): Promise<URLSearchParams> => new URLSearchParams(await req.text())

  // An action leads to an ordinary page, which a reload can fetch again. What it has to say is kept here, and not in the address.
  const notices: (Notice | undefined)[] = []
  const noticeOf = ({ req }: Context): Notice | undefined => notices[whole(req.query("notice")) ?? -1]
  function goTo(context: Context, page: string, notice: Notice): Response {
    notices[notices.length - KEPT_NOTICES] = undefined
    return context.redirect(`${page}${page.includes("?") ? "&" : "?"}notice=${notices.push(notice) - 1}#notice`, 303)
  }

  const file = (type: string, text: string) => (context: Context) => context.body(text, 200, { "content-type": type })
  site.get("/style.css", file("text/css; charset=utf-8", style))
  site.get("/live.js", file("text/javascript; charset=utf-8", script))
  site.get("/icon.svg", file("image/svg+xml", ICON))

  site.get("/", async (context) => context.html(await todayPage(openLedger(env), noticeOf(context))))
  site.get("/:list{needed|changed|ended}", (context) => {
    const list = context.req.param("list") as "needed" | "changed" | "ended"
    return context.html(listPage(openLedger(env), list, context.req.query("from")))
  })
  site.get("/run", async (context) => context.html(await runPage(openLedger(env), rowOf(context), noticeOf(context))))
  site.get("/file", async (context) => {
    const [index = 0, from = 0] = ["index", "from"].map((name) => whole(context.req.query(name)))
    return context.html(await filePage(openLedger(env), rowOf(context), index, from))
  })
  site.get("/jobs", async (context) => context.html(await panelsPage(openLedger(env), directory, noticeOf(context))))

  site.post("/run", async (context) => {
    const [row, form] = [rowOf(context), await formOf(context)]
    const at = form.get("action") ?? ""
    try {
      const { text, next = row.id } = await actOnRun(openLedger(env), row, form)
      return goTo(context, at === "dismiss" ? "./" : runLink(next), { at: "", text })
    } catch (error) {
      const notice = { at, text: messageOf(error), isError: true, typed: form.get("text") ?? undefined }
      return context.html(await runPage(openLedger(env), rowOf(context), notice), 409)
    }
  })
  site.post("/jobs", async (context) => {
    const form = await formOf(context)
    const at = form.get("item") ?? ""
    try {
      return goTo(context, "jobs", { at, text: await actOnPanel(env, form) })
    } catch (error) {
      return context.html(
        await panelsPage(openLedger(env), directory, { at, text: messageOf(error), isError: true }),
        409,
      )
    }
  })

  site.notFound((context) => context.html(errorPage("There is no such page."), 404))
  site.onError((error, context) => context.html(errorPage(messageOf(error)), 400))
  return site.fetch
}
