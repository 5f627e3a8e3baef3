// The page of `perks ui` in Chromium, after a night of real runs in the sandbox.
import { afterAll, afterEach, beforeAll, expect, test } from "bun:test"
import { listen, waitFor } from "@agent-perks/testkit"
import axe from "axe-core"
import { bash } from "../src/runs/runs.fixture.ts"
import { CART, FIXED, openBrowser, spendANight, write } from "./morning.fixture.ts"
import { succeed } from "./release.fixture.ts"

let [here, url, browser, page] = []
const complaints = []

beforeAll(async () => {
  here = await spendANight()
  ;({ url, browser } = await openBrowser(here))
  page = await browser.newPage()
  page.setDefaultTimeout(90_000)
  page.on("pageerror", (error) => complaints.push(error.message))
  page.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()))
}, 600_000)
afterEach(() => expect(complaints).toEqual([]))
afterAll(() => here?.dispose(), 120_000)

const open = ({ id }) => page.goto(`${url}run?id=${id}`)
const button = (name, within = page) => within.getByRole("button", { name, exact: true })
const press = (name, within) => button(name, within).click()
const shows = (text, within = page) => within.getByText(text).first().waitFor()
const notice = (text) => shows(text, page.locator("#notice"))
const under = (title) => page.locator(`section:has(> h2:has-text("${title}"))`)
const titlesUnder = (title) => under(title).locator("h3").allInnerTexts()
const git = (name, ...args) => succeed(here, ["git", ...args], { cwd: here.path(`~/${name}`) })
const branches = (name) => git(name, "branch", "--list", "perks/*")

test("today has the night's cost, what needs you, the changes and the rest, with the spending of each project", async () => {
  await page.goto(url)
  expect(await page.locator("h1").innerText()).toBe("3 things need you. 2 changes are ready for review.")
  expect(await titlesUnder("Needs you")).toEqual([
    expect.stringContaining("TODO.md"),
    "Move the index to Postgres",
    "Publish the release notes",
  ])
  expect(await titlesUnder("Ready for review")).toEqual([
    "Make the cart's total right",
    "Search times out on common words",
  ])
  expect(await titlesUnder("Ended")).toEqual([expect.stringContaining("A coupon counts twice"), "links"])
  expect(await page.locator("#night strong").innerText()).toBe(`$${(await here.json("report")).cost.toFixed(2)}`)
  expect(await page.locator(".chart title").allTextContents()).toContainEqual(
    expect.stringMatching(/search-api: \$3\.35/),
  )
})

test.each([
  ["light", 1440, "rgb(246, 245, 242)"],
  ["dark", 360, "rgb(17, 19, 23)"],
])("every page passes axe-core in the %s theme, and fits %d pixels", async (colorScheme, width, background) => {
  const other = await browser.newPage({ viewport: { width, height: 740 }, colorScheme })
  for (const path of ["", "jobs", "history", ...Object.values(here.runs).map(({ id }) => `run?id=${id}`)]) {
    await other.goto(url + path)
    for (const task of await other.locator("#task-2 > details").all()) {
      await task.locator("summary").first().click()
      await task.locator(".added .number").first().click()
    }
    await other.evaluate(axe.source)
    const { violations } = await other.evaluate("axe.run()")
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))
    expect([path, found, await other.evaluate("document.documentElement.scrollWidth")]).toEqual([path, [], width])
  }
  expect(await other.evaluate("getComputedStyle(document.documentElement).backgroundColor")).toBe(background)
  await other.close()
})

test("a run shows its evidence, reply and diff; a conflict changes nothing, and a keep by keyboard can be undone", async () => {
  await open(here.runs.done)
  expect(await under("Evidence").innerText()).toMatch(/Before the change\s+fails[\s\S]*fresh workspace\s+passes/)
  expect(await under("Conversation").locator("li li strong").innerText()).toBe("quantities")
  expect(await page.locator(".added .hljs-keyword").allInnerTexts()).toEqual(["const", "return"])

  const mine = CART.replace("return net *", "return 2 * net *")
  here.write({ "~/shop/src/cart.ts": mine })
  await press("Keep as files")
  await notice("conflicts with your files in: src/cart.ts")
  expect(here.read("~/shop/src/cart.ts")).toBe(mine)

  here.write({ "~/shop/src/cart.ts": CART })
  await open(here.runs.done)
  for (let tabs = 0; tabs < 20 && (await page.evaluate("document.activeElement.value")) !== "keep"; tabs++)
    await page.keyboard.press("Tab")
  await page.keyboard.press("Enter")
  await notice("Kept 2 files")
  expect(here.read("~/shop/src/cart.ts")).toBe(FIXED)
  await press("Undo")
  await button("Keep as files").waitFor()
  expect(here.read("~/shop/src/cart.ts")).toBe(CART)

  await button("Keep as a commit").dblclick()
  await notice("It is the commit")
  expect(await git("shop", "log", "--format=%s")).toBe("Make the cart's total right\nStart\n")
})

test("a loop shows its review, and no click falls through the question before a discard", async () => {
  await open(here.runs.loop)
  expect(await page.locator(".path li").allInnerTexts()).toEqual([
    "reproduce",
    "change",
    "change (check failed)",
    "review (approved)",
  ])
  await press("Discard…")
  const { x, y } = await button("Keep as files").boundingBox()
  await page.mouse.click(x + 5, y + 5)
  await press("Cancel")
  expect(await branches("search-api")).toContain(here.runs.loop.id)
  await press("Discard…")
  await press("Go ahead")
  await shows("It has been discarded.")
  expect([await branches("search-api"), await git("search-api", "status", "--short")]).toEqual(["", ""])
})

test("a backlog is reviewed on its own page: a dishonest task, a comment on a line, a drop and its undo, and commits", async () => {
  await open(here.runs.backlog)
  const task = (number) => page.locator(`#task-${number}`)
  const unfold = (number) => task(number).locator("summary").first().click()
  expect(await page.locator(".task .states .badge:first-child").allInnerTexts()).toEqual([
    "verified",
    "suspect",
    "verified",
    "verified",
  ])
  await unfold(2)
  expect(await task(2).locator(".file > summary").first().innerText()).toMatch(/sum\.test\.mjs\s+your test, edited/)
  await unfold(2)

  await unfold(1)
  await task(1).locator(".diff").first().waitFor()
  for (const key of ["j", "ArrowDown", "c"]) await page.keyboard.press(key)
  await page.keyboard.type("This throws on an empty list.")
  await page.reload()
  expect(await page.getByLabel("Comment on mean.mjs, line 2", { exact: true }).inputValue()).toContain("an empty list")
  await press("Keep as commits")
  await shows("and not sent them")
  await press("Cancel")
  here.model.script(bash("sed -i 's/+ number)/+ number, 0)/' mean.mjs"), "It starts from 0 now.\n[goal:complete]")
  const before = here.model.requests.length
  await button("Send and go on", task(1)).dblclick()
  await shows("Changed since your reply", task(1))
  expect((await task(1).locator(".added mark").allInnerTexts()).join("")).toBe(", 0")
  expect(await task(1).locator(".thread").innerText()).toMatch(/an empty list[\s\S]*starts from 0/)
  expect(here.model.requests.slice(before).map(({ last }) => last)).toEqual([
    expect.stringMatching(/mean\.mjs, line 2:\n> +return numbers.*\nThis throws on an empty list/),
    expect.anything(),
  ])

  await unfold(3)
  await press("Drop this task…", task(3))
  await press("Go ahead")
  await shows("discarded", task(3).locator(".states"))
  await press("Undo")
  await shows("joined", task(3).locator(".states"))
  await press("Keep as commits")
  await notice("It is 3 commits")
  const subjects = (await git("stats", "log", "--format=%s")).trim().split("\n")
  expect(new Set(subjects)).toEqual(new Set(["Start", "Add the mean", "Add the largest", "Add the range"]))
  expect(here.read("~/stats/mean.mjs")).toContain("+ number, 0)")
  await succeed(here, ["node", "--test"], { cwd: here.path("~/stats") })
})

test("a reply carries a goal on, which is seen live and stopped", async () => {
  await open(here.runs.blocked)
  here.model.script(bash("sleep 600"))
  await page.getByLabel("Your reply").fill("--both of them,\nplease")
  await press("Send and go on")
  await shows("sleep 600")
  expect(here.model.requests.at(-1).last).toContain("--both of them,\nplease")

  const today = await browser.newPage()
  await today.goto(url)
  expect(await today.locator(".card .meter").allInnerTexts()).toContainEqual(expect.stringContaining("1 of 1,000"))
  await press("Stop")
  await shows("You stopped it.")
  await today.locator(".card .meter").first().waitFor({ state: "detached" })
})

test("a run that was dismissed is found in the history, and its denial is retried with a grant", async () => {
  await open(here.runs.denied)
  await press("Dismiss from my list")
  await notice("Dismissed")
  await page.getByRole("link", { name: "History" }).click()
  await page.getByLabel("Words").fill("release notes")
  await press("Search")
  await page.waitForURL(/search=/)
  await page.locator(".rows a").click()
  await button("Undo the dismissal").waitFor()
  expect(await under("Denied").innerText()).toContain("git push origin main")
  here.model.script(bash("git push origin main"), "There is no remote.")
  await page.getByLabel("Your reply").fill("Go ahead")
  await page.getByLabel("Allow").check()
  await press("Send and go on")
  await shows("Nothing was changed")
  expect(here.model.requests.at(-1).last).toContain("failed to push some refs")
})

test("a job is run, paused and resumed, and a delivery is replayed", async () => {
  await page.goto(`${url}jobs`)
  expect(await under("Jobs").innerText()).toMatch(/Next: \d{4}-07-01 03:00[\s\S]*All 212 links answer/)
  here.model.script("Two links are broken.")
  const before = here.model.requests.length
  await button("Run now").dblclick()
  await notice("was asked to run")
  await page.reload()
  await shows("Two links are broken.")
  expect(here.model.requests.length).toBe(before + 1)
  const isEnabled = async () => (await here.json("scheduler", "show", here.job.id)).enabled
  await press("Pause")
  await shows('"links" was paused.')
  expect(await isEnabled()).toBe(false)
  await press("Resume")
  await waitFor(isEnabled)

  await press("Replay")
  await press("Go ahead")
  await shows("1 queued")
  expect(await here.perksIn("shop", ["gateway", "deliveries", "first"])).toMatchObject({ state: "pending" })
})

test("a model's text stays text and loads nothing, and a diff of 50,000 lines is read a page at a time", async () => {
  const fetched = []
  const server = await listen(async (request, response) => void response.end(`${fetched.push(request.url)}`))
  here.onDispose(server.close)
  const markup = `<img src="${server.url}/a" onerror="document.title='ran'">`
  const reply = `${markup}\n\n![chart](${server.url}/b) [go](javascript:alert(1))\n\n<script>document.title='ran'</script>`
  const calls = [write("<b>.html", `${markup}\n`), bash("seq 50000 | sed 's/.*/export const n& = &/' > numbers.ts")]
  await open(await here.perksIn("handbook", ["run", markup], { calls }, reply))

  expect(await page.locator("main :is(img, script, b, [href^=javascript])").count()).toBe(0)
  expect((await page.locator("main").innerText()).split(markup)).toHaveLength(5)
  await page.locator(".file > summary", { hasText: "numbers.ts" }).click()
  await page.getByText("49,200 lines are left").click()
  await shows("n801 = 801")
  expect(await page.locator(".line").count()).toBe(1601)
  expect([await page.title(), fetched]).toEqual([`${markup} · Perks`, []])
})
