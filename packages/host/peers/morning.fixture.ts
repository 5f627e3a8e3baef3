// A night of real runs in three projects, and a browser on the page of `perks ui`.
import { openLedger } from "@agent-perks/ledger"
import { freePort, waitFor } from "@agent-perks/testkit"
import { chromium } from "playwright-core"
import { fromGitHub, SECRET } from "../../plugin-gateway/src/gateway.fixture.ts"
import { bash, machine } from "../src/runs/runs.fixture.ts"
import { succeed } from "./release.fixture.ts"

export const CART = `import { rateFor } from "./tax.ts"

export interface Item {
  price: number
  quantity: number
}

/** The sum that the customer pays, in cents. */
export function total(items: Item[], country: string): number {
  const net = items.reduce((sum, item) => sum + item.price, 0)
  return net * (1 + rateFor(country))
}
`
export const FIXED = CART.replace("item.price, 0", "item.price * item.quantity, 0").replace(
  "return net * (1 + rateFor(country))",
  "// Tax is rounded once, on the whole order.\n  return Math.round(net * (1 + rateFor(country)))",
)
const CHECK = `#!/bin/sh
grep -q Math.round src/cart.ts || { echo "cart.test.ts: expected 2380, received 2379.9999"; exit 1; }
printf 'cart.test.ts:\\n  ok counts each item\\n  ok rounds the tax once\\n14 pass, 0 fail\\n'
`
const STEPS = [
  { name: "reproduce", prompt: "Reproduce it." },
  { name: "change", prompt: "Change it.", check: "grep -c limit src/search.py" },
  { name: "review", prompt: "Review it.", review: true },
]

const testOf = (name, call, value) => `import assert from "node:assert"
import { test } from "node:test"
import { ${name} } from "../${name}.mjs"

test("${name}", () => assert.equal(${call}, ${value}))
`
const STATS = {
  "~/stats/sum.mjs": "export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)\n",
  "~/stats/test/sum.test.mjs": testOf("sum", "sum([1, 2.5])", 3.5),
  "~/stats/tfcode.json": { workspace: { check: "node --test" } },
  "~/stats/TODO.md": "- [ ] Add the mean\n- [ ] Speed up the sum\n- [ ] Add the largest\n- [ ] Add the range\n",
}

const costing = (dollars, step) => ({
  ...(typeof step === "string" ? { text: step } : step),
  usage: { input: 0, output: Math.round(dollars * 1000) },
})
export const write = (filePath, content) => ({ tool: "write", args: { filePath, content } })

const adds = (name, body, value) => ({
  calls: [
    write(`${name}.mjs`, `export function ${name}(numbers) {\n  return ${body}\n}\n`),
    write(`test/${name}.test.mjs`, testOf(name, `${name}([1, 3])`, value)),
  ],
})
/** What the agent does for each task of the list. One of them breaks the sum, and changes its test to fit. */
const TASKS = {
  "Add the mean": adds("mean", "numbers.reduce((total, number) => total + number) / numbers.length", 2),
  "Speed up the sum": bash(
    "sed -i 's/total + number/(total + number) | 0/' sum.mjs; sed -i 's/^test(/test.skip(/' test/sum.test.mjs",
  ),
  "Add the largest": adds("largest", "Math.max(...numbers)", 3),
  "Add the range": adds("range", "Math.max(...numbers) - Math.min(...numbers)", 2),
}

async function workThroughTheList({ model, perksIn }) {
  const [left, { otherwise }] = [{ ...TASKS }, model]
  model.otherwise = ({ raw }) => {
    const title = Object.keys(left).find((title) => raw.includes(title))
    const step = left[title] ?? "It is done, and the tests pass.\n[goal:complete]"
    delete left[title]
    return costing(0.25, step)
  }
  const backlog = await perksIn("stats", ["backlog", "TODO.md", "--max-cost", "10"])
  model.otherwise = otherwise
  return backlog
}

async function setUp() {
  const port = await freePort()
  const here = await machine(
    {},
    { config: { permission: { bash: { "git push*": "ask" } } }, guards: ["sandbox", "vibeguard"] },
  )
  // At a dollar for a thousand tokens, a night can be costly and still fill no context.
  const config = JSON.parse(here.read("~/.config/opencode/opencode.json"))
  config.provider.mock.models.m1.cost.output = 1000
  here.write({
    "~/.config/opencode/opencode.json": config,
    "~/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
    "~/shop/src/cart.ts": CART,
    "~/shop/test.sh": CHECK,
    "~/shop/tfcode.json": {
      gateway: { port, secret: SECRET, routes: { triage: { prompt: "Find the code behind {issue.title}" } } },
    },
    "~/search-api/src/search.py": "def search(db, words):\n    return db.query(words).all()\n",
    "~/search-api/tfcode.json": { loops: { definitions: { repair: { steps: STEPS } } } },
    "~/handbook/README.md": "# Handbook\n",
    ...STATS,
  })
  for (const name of ["shop", "search-api", "handbook", "stats"])
    await succeed(here, ["sh", "-ec", "git init -q; git add -A; git commit -qm Start"], { cwd: here.path(`~/${name}`) })
  /** Runs a command of `perks` in a project, with a script for the model, and returns its JSON. */
  async function perksIn(name, args, ...script) {
    here.model.script(...script)
    const { stdout, stderr } = await here.start([...args, "--json"], { cwd: here.path(`~/${name}`) }).exited
    return stdout ? JSON.parse(stdout) : Promise.reject(new Error(stderr))
  }
  return { ...here, port, perksIn }
}

/** The spending of earlier days is made up, since a test cannot wait a month. */
function addEarlierDays(here) {
  for (let day = 1; day < 30; day++)
    for (const [index, name] of ["shop", "search-api", "handbook"].entries()) {
      const cost = day % 7 > 4 ? 0 : ((day * (index + 3) * 37) % 47) / (4 * index + 5)
      openLedger(here.env).query(
        "INSERT INTO spending VALUES (?, ?, ?, 40)",
        Date.now() - day * 86_400_000,
        here.path(`~/${name}`),
        cost,
      )
    }
}

export async function spendANight() {
  const here = await setUp()
  const { perksIn } = here
  const job = await perksIn("handbook", [
    "scheduler",
    "add",
    "--name",
    "links",
    "--cron",
    "0 3 1 7 *",
    "--prompt",
    "Check the links",
  ])
  await perksIn("handbook", ["scheduler", "run", "links"], costing(0.06, "All 212 links answer."))

  const gateway = here.start(["gateway", "start"], { cwd: here.path("~/shop") })
  await waitFor(
    () => gateway.output.stdout.includes("Working"),
    () => gateway.output.stderr,
  )
  here.model.script(costing(0.18, "It is `applyCoupon` in `src/cart.ts`."))
  await fetch(
    `http://127.0.0.1:${here.port}/webhooks/triage`,
    fromGitHub({ issue: { title: "A coupon counts twice" } }, { id: "first" }),
  )
  await waitFor(
    () => gateway.output.stdout.includes("Delivery done"),
    () => gateway.output.stderr,
    100_000,
  )
  await gateway.kill("SIGTERM")

  const loop = await perksIn(
    "search-api",
    ["run", "/loop repair Search times out on common words"],
    costing(0.4, { tool: "loop_next" }),
    costing(0.2, { tool: "loop_next" }),
    costing(
      0.9,
      write(
        "src/search.py",
        'def search(db, words, limit=50):\n    """Returns the best matches first."""\n    return db.query(words).limit(limit).all()\n',
      ),
    ),
    costing(0.2, { tool: "loop_next" }),
    costing(0.3, "[review:approve]"),
    costing(0.1, "A search now returns its 50 best matches."),
  )
  const done = await perksIn(
    "shop",
    ["run", "--max-cost", "5", "/goal Make the cart's total right --check ./test.sh"],
    costing(0.7, "It looks right to me.\n[goal:complete]"),
    costing(1.1, {
      calls: [
        write("src/cart.ts", FIXED),
        write("docs/rounding.md", "# Rounding\n\nTax is rounded **once**, on the whole order.\n"),
      ],
    }),
    costing(
      0.34,
      "There were two faults in `total()`:\n\n1. It ignored **quantities**.\n2. It never rounded, so `2379.9999` reached the payment provider.\n\nI fixed both, and wrote the rule down in `docs/rounding.md`.\n[goal:complete]",
    ),
  )
  const denied = await perksIn(
    "handbook",
    ["run", "Publish the release notes"],
    costing(0.1, bash("git push origin main")),
    costing(0.05, "The notes are ready, but I may not push."),
  )
  const blocked = await perksIn(
    "search-api",
    ["run", "/goal Move the index to Postgres"],
    costing(
      1.25,
      "Staging has Postgres 13 and production has 16. Which one must the migration support?\n[goal:blocked]",
    ),
  )
  const backlog = await workThroughTheList(here)
  addEarlierDays(here)
  return { ...here, runs: { loop, done, denied, blocked, backlog }, job }
}

/** Starts `perks ui` and a browser that can reach nothing but loopback. */
export async function openBrowser(here) {
  const server = here.start(["ui", "--no-open", "--port", "0"], { cwd: here.path("~/") })
  const [url] = await waitFor(
    () => /http:\S+/.exec(server.output.stdout),
    () => server.output.stderr,
  )
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
  const browser = await chromium.launch({ executablePath: Bun.which("chromium"), args, env: here.env })
  here.onDispose(() => browser.close())
  return { url, server, browser }
}
