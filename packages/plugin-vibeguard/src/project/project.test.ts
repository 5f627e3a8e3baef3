import { afterEach, beforeEach, describe, expect, setDefaultTimeout, test } from "bun:test"
import { globSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { createSandbox, type Sandbox } from "@agent-perks/testkit"
import { placeholdersIn, result, startGuard } from "../guard.fixture.ts"
import { alnum, password } from "../samples.fixture.ts"
import { watchProjectFiles } from "./files.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeEach(async () => {
  sandbox = await createSandbox()
})
afterEach(() => sandbox.dispose())

const secret = password()
const shape = (text) => text.replace(/__VG_\w+?_[0-9a-f]{12}__/g, "#")
const startIn = (folder) => startGuard(sandbox, undefined, {}, sandbox.path(folder))

describe("what is known", () => {
  const FILES = {
    "packages/api/.env": `DB_PASSWORD=${secret}`,
    "packages/web/index.js": "",
    "vibeguard.config.json": { patterns: { keywords: ["Falcon"] } },
  }

  test("does not depend on the starting folder, with git or without", async () => {
    sandbox.write(FILES)
    expect(shape(await (await startIn("packages/web")).hide(`${secret} Falcon`))).toBe("# #")
    rmSync(sandbox.path(".git"), { recursive: true })
    expect(shape(await (await startIn("packages/web")).hide(`${secret} Falcon`))).toBe("# #")
  })

  test("in a linked worktree includes the main checkout's", async () => {
    sandbox.write(FILES)
    const git = (...args) => sandbox.spawn(["git", "-c", "user.name=A", "-c", "user.email=a@corp.test", ...args]).exited
    await git("commit", "--allow-empty", "-m", "First")
    await git("worktree", "add", sandbox.path("~/linked"))
    expect(shape(await (await startIn("~/linked")).hide(`${secret} Falcon`))).toBe("# #")
  })

  test("includes 500 env files in 5,000 folders, at any depth", async () => {
    const values = Array.from({ length: 500 }, () => alnum(24))
    for (let n = 0; n < 5000; n++) mkdirSync(sandbox.path(`a/.b/c/d/e/f/${n % 50}/${n}`), { recursive: true })
    for (const [n, value] of values.entries())
      writeFileSync(sandbox.path(`a/.b/c/d/e/f/${n % 50}/${n}/.env`), `DB_PASSWORD=${value}`)
    expect(placeholdersIn(await (await startGuard(sandbox)).hide(values.join(" ")))).toHaveLength(500)
  })

  test("is never cut short in silence", () => {
    for (let n = 0; n < 2001; n++) mkdirSync(sandbox.path(`${n}`))
    sandbox.write({ ".env": "#".repeat(2 << 20) })
    const said = []
    const files = watchProjectFiles([{ folder: sandbox.directory, shared: true }], (message) => said.push(message))
    files.changedVariables()
    files.changedVariables()
    expect(said).toEqual([expect.stringContaining("first 2000 folders"), expect.stringContaining("over 1 MB")])
  })

  test("does not depend on how an env file spells a value", async () => {
    const [a, b, c, d, e, f, g] = Array.from({ length: 7 }, password)
    const lines = [
      `A_PASS=${a}#x1`,
      `B_PASS="${b}\\"y2"`,
      `C_PASS=${c}`,
      `C_PASS=${d} # new`,
      `# D_PASS=${e}`,
      `E_PASS='${f}'\\''z'`,
      `F_PASS=${g}$$1`,
    ]
    sandbox.write({ ".env": lines.join("\r\n") })
    const bare = [`${a}#x1`, a, `${b}"y2`, c, d, e, `${f}'z`, `${g}$1`]
    expect(shape(await (await startGuard(sandbox)).hide(bare.join(" ")))).toBe("# # # # # # # #")
  })
})

describe("a credential that is an ordinary word or a name of the project", () => {
  test("is hidden where it stands as a credential, and nowhere else", async () => {
    sandbox.write({ ".env": "OIDC_CLIENT_SECRET=keeper\nDB_PASSWORD=web-shop2", "apps/web-shop2/main.go": "" })
    const guard = await startGuard(sandbox)
    const compose = "POSTGRES_USER: n8n_app\nPOSTGRES_PASSWORD: n8n_app\nMYSQL_PASSWORD: orchard"
    expect(shape(await guard.hide(compose))).toBe("POSTGRES_USER: n8n_app\nPOSTGRES_PASSWORD: #\nMYSQL_PASSWORD: #")
    const code = "import org.acme.orchard.Tree // Gatekeeper, the keeper of apps/web-shop2/ and n8n_app"
    expect(await guard.hide(code)).toBe(code)
    expect(shape(await guard.hide("secret: keeper, pg://orchard:orchard@db/orchard"))).toBe(
      "secret: #, pg://orchard:#@db/orchard",
    )
    expect(shape(await guard.hide("keeper\n"))).toBe("#\n")
  })

  test("does not come back to the model in the command that it was restored into", async () => {
    const guard = await startGuard(sandbox)
    const [key] = placeholdersIn(await guard.hide("DB_PASSWORD=orchard"))
    const args = await guard.call("bash", { command: `cd orchard && ./login ${key}` })
    expect(args.command).toBe("cd orchard && ./login orchard")
    const [{ parts }] = await guard.send([result("", args, "bash")])
    expect(parts[0].state.input.command).toBe(`cd orchard && ./login ${key}`)
  })

  test("is not any run of letters", async () => {
    const guard = await startGuard(sandbox, {}, { A_PASSWORD: "xkqvbzmw", B_PASSWORD: "correcthorsebattery" })
    expect(shape(await guard.hide("xkqvbzmw correcthorsebattery"))).toBe("# #")
  })
})

test("a key and a record from before keys had ids still hide what they hid", async () => {
  const fingerprint = { hash: "70faf7eae302", length: 15, mark: 370587, category: "PASSWORD", kind: "credential" }
  sandbox.write({
    "~/.local/state/tfcode/vibeguard/key.json": {
      version: 1,
      key: "91fda0a5ec5f8e8e3317baf9e92f63d36231f33a112651388b092b6a5ac8e42c",
    },
    "~/.local/state/tfcode/vibeguard/sessions/s1.json": { version: 1, fingerprints: [fingerprint] },
  })
  expect(await (await startGuard(sandbox)).hide("maple42river917")).toBe("__VG_PASSWORD_70faf7eae302__")
})

describe("lost state", () => {
  test.each(["key.json", "sessions/s1.json"])("in %s stops that session, and no other", async (name) => {
    const first = await startGuard(sandbox)
    await first.hide(`PASSWORD=${secret}`)
    await first.dispose()
    writeFileSync(globSync(`${sandbox.home}/.local/state/tfcode/vibeguard/${name}`)[0], '{"ver')
    // The second start finds the key that the first one made.
    for (const guard of [await startGuard(sandbox), await startGuard(sandbox)]) {
      expect(await guard.send([result(secret)])).toEqual([])
      await expect(guard.trigger("chat.params", { sessionID: "s1", model: {} }, {})).rejects.toThrow(
        "Start a new session",
      )
      expect(shape(await guard.hide(`PASSWORD=${secret}`, "s2"))).toBe("PASSWORD=#")
      await guard.dispose()
    }
  })

  test("of a session's parent stops the request, and is looked up again", async () => {
    const guard = await startGuard(sandbox)
    await guard.hide(`PASSWORD=${secret}`)
    guard.parents.child = new Error("The database is busy")
    await expect(guard.hide(secret, "child")).rejects.toThrow("busy")
    guard.parents.child = "s1"
    expect(shape(await guard.hide(secret, "child"))).toBe("#")
  })
})
