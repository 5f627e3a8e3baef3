// The page of `perks ui` in Chromium, after a night of real runs.
import { afterAll, afterEach, beforeAll, expect, test } from "bun:test"
import { listen, waitFor } from "@agent-perks/testkit"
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
const press = (name) => page.getByRole("button", { name, exact: true }).click()
const shows = (text) => page.getByText(text).first().waitFor()
const under = (title) => page.locator(`section:has(> h2:has-text("${title}"))`)
const titlesUnder = (title) => under(title).locator("h3").allInnerTexts()
const branches = (name) => succeed(here, ["git", "branch", "--list", "perks/*"], { cwd: here.path(`~/${name}`) })

test("today has what needs you first, then the changes and the rest, with the spending of each project", async () => {
  await page.goto(url)
  expect(await page.locator("h1").innerText()).toBe("2 runs need you. 2 changes are ready for review.")
  expect(await titlesUnder("Needs you")).toEqual(["Move the index to Postgres", "Publish the release notes"])
  expect(await titlesUnder("Ready for review")).toEqual([
    "Make the cart's total right",
    "Search times out on common words",
  ])
  expect(await titlesUnder("Ended")).toEqual([expect.stringContaining("A coupon counts twice"), "links"])
  expect(await under("Spent today").innerText()).toContain("$5.88 of $50")
  expect(await page.locator(".chart title").allTextContents()).toContainEqual(
    expect.stringMatching(/search-api: \$3\.35$/),
  )
})

test("every page fits a phone, and follows a dark theme", async () => {
  const phone = await browser.newPage({ viewport: { width: 360, height: 740 }, colorScheme: "dark" })
  for (const path of ["", "jobs", ...Object.values(here.runs).map(({ id }) => `run?id=${id}`)]) {
    await phone.goto(url + path)
    expect([path, await phone.evaluate("document.documentElement.scrollWidth")]).toEqual([path, 360])
  }
  expect(await phone.evaluate("getComputedStyle(document.documentElement).backgroundColor")).toBe("rgb(17, 19, 23)")
})

test("a run shows its check, reply and diff; a conflict is shown at the change, which can then be kept by keyboard", async () => {
  await open(here.runs.done)
  expect(await under("Evidence").innerText()).toContain("./test.sh passed")
  expect(await under("Last reply").locator("li strong").innerText()).toBe("quantities")
  expect(await page.locator("tr.added .hljs-keyword").allInnerTexts()).toEqual(["const", "return"])

  const mine = CART.replace("return net *", "return 2 * net *")
  here.write({ "~/shop/src/cart.ts": mine })
  await press("Keep")
  expect(await page.locator("#change [role=alert]").innerText()).toContain("conflicts with your files in: src/cart.ts")
  expect(here.read("~/shop/src/cart.ts")).toBe(mine)

  here.write({ "~/shop/src/cart.ts": CART })
  await open(here.runs.done)
  for (let tabs = 0; tabs < 20 && (await page.evaluate("document.activeElement.value")) !== "keep"; tabs++)
    await page.keyboard.press("Tab")
  await page.keyboard.press("Enter")
  await shows("Kept 2 files")
  expect(here.read("~/shop/src/cart.ts")).toBe(FIXED)
})

test("a loop shows its path, and discarding asks first", async () => {
  await open(here.runs.loop)
  expect(await page.locator(".path li").allInnerTexts()).toEqual([
    "reproduce",
    "change",
    "change (check failed)",
    "review (approved)",
  ])
  await press("Discard…")
  await press("Cancel")
  expect(await branches("search-api")).toContain(here.runs.loop.id)
  await press("Discard…")
  await press("Discard")
  await shows("It has been discarded.")
  expect(await branches("search-api")).toBe("")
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

test("a denial is retried with its grant, and the run is then dismissed", async () => {
  await open(here.runs.denied)
  expect(await under("Denied").innerText()).toContain("git push origin main")
  here.model.script(bash("git push origin main"), "There is no remote.")
  await page.getByLabel("Your reply").fill("Go ahead")
  await page.getByRole("checkbox").check()
  await press("Send and go on")
  await shows("Nothing was changed")
  expect(here.model.requests.at(-1).last).toContain("failed to push some refs")
  await press("Dismiss")
  await shows("Nothing needs you.")
})

test("a job is run, paused and resumed, and a delivery is replayed", async () => {
  await page.goto(`${url}jobs`)
  expect(await under("Jobs").innerText()).toMatch(/Next: \d{4}-07-01 03:00[\s\S]*All 212 links answer/)
  here.model.script("Two links are broken.")
  await press("Run now")
  await shows("Two links are broken.")
  const isEnabled = async () => (await here.json("scheduler", "show", here.job.id)).enabled
  await press("Pause")
  await shows('"links" is paused.')
  expect(await isEnabled()).toBe(false)
  await press("Resume")
  await waitFor(isEnabled)

  await press("Replay")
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
  expect((await page.locator("main").innerText()).split(markup)).toHaveLength(4)
  expect(await page.locator("tr").count()).toBe(301)
  await page.getByRole("link", { name: "49,700 lines are left" }).click()
  expect(await page.locator("tr").first().innerText()).toContain("n301 = 301")
  expect([await page.title(), fetched]).toEqual(["numbers.ts · Perks", []])
})
