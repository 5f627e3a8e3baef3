import { afterEach, beforeEach, describe, expect, setDefaultTimeout, setSystemTime, test } from "bun:test"
import { existsSync, globSync, readFileSync, statSync } from "node:fs"
import { projectRegistry } from "@agent-perks/builtin"
import { writtenBy } from "@agent-perks/opencode"
import { createSandbox, type Sandbox, waitFor } from "@agent-perks/testkit"
import { assistant, placeholdersIn, result, startGuard, user } from "./guard.fixture.ts"
import { githubToken, password, uuid } from "./samples.fixture.ts"

setDefaultTimeout(120_000)

let sandbox: Sandbox
beforeEach(async () => {
  sandbox = await createSandbox()
})
afterEach(async () => {
  setSystemTime()
  await sandbox.dispose()
})

const later = (hours) => setSystemTime(Date.now() + hours * 3_600_000)
const [token, secret] = [githubToken(), password()]
const hidden = async (guard, text, sessionID?) => placeholdersIn(await guard.hide(text, sessionID))[0]

describe("redacting", () => {
  test("every field of a conversation that a model is sent is checked", async () => {
    const guard = await startGuard(sandbox)
    const tool = (state) => ({ type: "tool", tool: "x", state: { input: {}, ...state } })
    const sent = await guard.send([
      assistant(
        { type: "reasoning", text: token },
        { type: "subtask", prompt: token, description: token },
        { type: "file", filename: `${token}.txt`, url: `data:text/plain;base64,${btoa(token)}` },
        tool({ status: "error", error: token, metadata: { interrupted: true, output: token } }),
        tool({ status: "pending", raw: token }),
      ),
      result(`bare ${secret}`, { [token]: [{ phone: 13812345678 }], password: secret }),
    ])
    for (const value of [token, btoa(token), secret, "13812345678"]) expect(JSON.stringify(sent)).not.toContain(value)
  })

  test("signed reasoning and images are not touched", async () => {
    const parts = [
      { type: "reasoning", text: "maybe 81.2.69.3", metadata: { anthropic: { signature: token } } },
      { type: "file", url: `data:image/png;base64,${btoa(token)}` },
    ]
    expect((await (await startGuard(sandbox)).send([assistant(...parts)]))[0].parts).toEqual(parts)
  })

  test("messages with no session id are checked too", async () => {
    expect(await (await startGuard(sandbox)).hide(token, null)).not.toContain(token)
  })

  test("the environment's secrets are hidden bare, from nested env files and those added later too", async () => {
    const [inUrl, nested] = [password(), password()]
    const guard = await startGuard(
      sandbox,
      {},
      { S3_SECRET_KEY: secret, DATABASE_URL: `postgres://a:${inUrl}@db/x`, STAGE: "production1" },
    )
    const text = `${secret} ${inUrl} ${nested} production1`
    expect(await guard.hide(text)).toMatch(new RegExp(`^__VG\\w+ __VG\\w+ ${nested} production1$`))
    sandbox.write({
      "apps/api/.env.local": `\ufeffexport MAIL_PASS="${nested}" # new\r\n`,
      ".env.example": "A_PASSWORD=production1",
    })
    expect(await guard.hide(text)).toMatch(/^(__VG\w+ ){3}production1$/)
  })

  test("a transport that cannot be checked is refused", async () => {
    const guard = await startGuard(sandbox, {}, { OPENCODE_EXPERIMENTAL_WEBSOCKETS: "true" })
    await expect(guard.trigger("chat.params", { model: { providerID: "openai" } }, {})).rejects.toThrow("WebSocket")
    const model = { providerID: "gitlab", api: { id: "duo-workflow-sonnet" } }
    await expect(guard.trigger("chat.params", { model }, {})).rejects.toThrow("WebSocket")
  })

  test("debug logging gives counts and no value", async () => {
    const guard = await startGuard(sandbox, {}, { OPENCODE_VIBEGUARD_DEBUG: "true" })
    await guard.call("bash", { command: await guard.hide(token) })
    expect(guard.logs.join()).toContain("restored 1 values into bash")
    expect(guard.logs.join()).not.toContain(token)
  })
})

describe("restoring", () => {
  test("keys, nested values and touching placeholders are restored in place", async () => {
    const guard = await startGuard(sandbox)
    const text = "C:\\81.2.69.3_81.2.69.4.tar"
    const given = await guard.hide(text)
    const args = { [given]: [{ deep: given }], n: 5 }
    await guard.call("write", args)
    expect(args).toEqual({ [text]: [{ deep: text }], n: 5 })
    expect(await guard.reply(given)).toBe(text)
  })

  test("a garbled placeholder is recovered", async () => {
    const guard = await startGuard(sandbox)
    const good = await guard.hide(token)
    const forms = [
      good.toLowerCase(),
      good.toUpperCase(),
      good.slice(0, -2),
      good.slice(2, -2),
      good.replaceAll("_", "\\_"),
      good.replace("GITHUB_TOKEN", "KEY"),
    ]
    for (const form of forms)
      expect(await guard.call("write", { content: `a=${form};` })).toEqual({ content: `a=${token};` })
  })

  test("an unknown placeholder fails the call, again on a retry, unless it was text in the input", async () => {
    const guard = await startGuard(sandbox)
    const [unknown, cut] = ["__VG_EMAIL_0123456789ab__", `${(await guard.hide(token)).slice(0, -4)}__`]
    await guard.send([
      assistant(
        { type: "text", text: unknown },
        { type: "tool", state: { status: "error", input: { unknown }, error: unknown } },
      ),
    ])
    for (const content of [unknown, cut])
      await expect(guard.call("write", { content })).rejects.toThrow(`${content} is not a placeholder`)
    await guard.send([result(`The docs show ${unknown}.`)])
    expect(await guard.call("write", { content: unknown })).toEqual({ content: unknown })
  })

  test("a placeholder with a mistyped or broken-off hash fails the call, and a name that resembles one does not", async () => {
    const guard = await startGuard(sandbox)
    for (const content of ["__VG_EMAIL_01234567g9ab__", "__VG_EMAIL_0123456789", "VG_EMAIL_0123456789ab__"])
      await expect(guard.call("write", { content })).rejects.toThrow("is not a placeholder")
    const content = ".svg_facade__item {} filter(avg_202401__gte=1) AVG_DECADE__MAX vg_data_202401__old"
    expect(await guard.call("write", { content })).toEqual({ content })
  })

  test("a value is not left to become a comment, a glob or a list, nor to be changed by sed", async () => {
    const guard = await startGuard(sandbox)
    for (const value of [`#${secret}`, `${secret}*`, `${secret}{1,2}`]) {
      const command = `login ${await hidden(guard, `DB_PASSWORD='${value}'`)}`
      await expect(guard.call("bash", { command })).rejects.toThrow("the shell would interpret")
    }
    const replace = async (value, sign) => {
      const key = await hidden(guard, `DB_PASSWORD='${value}'`)
      return guard.call("bash", { command: `sed -i '${["s", "^A=.*", `A=${key}`, ""].join(sign)}' .env` })
    }
    await expect(replace(`${secret}&1`, "|")).rejects.toThrow("sed would interpret")
    await expect(replace(`${secret}/1`, "/")).rejects.toThrow("sed would interpret")
    expect((await replace(`${secret}/1`, "|")).command).toContain(`|A=${secret}/1|`)
  })

  test("a starter kit's stock password does not hide the kit's name", async () => {
    sandbox.write({ ".env": "DB_PASSWORD=laravel" })
    const text = "composer require laravel/sanctum"
    expect(await (await startGuard(sandbox)).hide(text)).toBe(text)
  })

  test("a credential goes to no search and no mail, where an address does", async () => {
    const guard = await startGuard(sandbox)
    const [key, to] = placeholdersIn(await guard.hide(`${token} ana@corp.co`))
    await expect(guard.call("websearch", { query: key })).rejects.toThrow("stands for a credential")
    await expect(guard.call("browser_fill", { text: key })).rejects.toThrow("browser_fill would send")
    const mail = { to, body: key }
    await expect(guard.call("send_email", mail)).rejects.toThrow("send_email would send")
    expect(mail).toEqual({ to, body: key })
    expect(await guard.call("send_email", { to })).toEqual({ to: "ana@corp.co" })
  })

  test("webfetch gets a credential only for a URL that the user wrote, or a listed host", async () => {
    const guard = await startGuard(sandbox, { restore_hosts: ["*.corp.test"] })
    const url = (host, key) => `https://${host}/a?token=${key}`
    const key = await guard.hide(token)
    guard.stored.s1 = [
      user(`See ${url("mine.test", token)}.`),
      user(url("hook.test", token), { metadata: writtenBy("outside") }),
      result(url("page.test", token)),
    ]
    await guard.send([...guard.stored.s1, user(url("appended.test", token))])
    for (const host of ["mine.test", "api.corp.test"])
      expect((await guard.call("webfetch", { url: url(host, key) })).url).toBe(url(host, token))
    for (const host of [
      "hook.test",
      "page.test",
      "appended.test",
      "api.corp.test.other.test",
      "api.corp.test@other.test",
    ])
      await expect(guard.call("webfetch", { url: url(host, key) })).rejects.toThrow("restore_hosts")
    guard.parents.child = "s1"
    await guard.hide(url("task.test", token), "child")
    await expect(guard.call("webfetch", { url: url("task.test", key) }, "child")).rejects.toThrow("restore_hosts")
  })

  test("a value that the shell would interpret is restored only where it arrives whole", async () => {
    const guard = await startGuard(sandbox)
    const value = `${secret}$HOME;x`
    const key = await hidden(guard, `DB_PASSWORD='${value}'`)
    for (const command of [`echo ${key}`, `echo "it's ${key}"`, `cat <<END\n${key}\nEND`])
      await expect(guard.call("bash", { command })).rejects.toThrow("the shell would interpret")
    for (const command of [`# it's\necho '${key}'`, `echo "$(echo '${key}')"`, `cat <<'END'\n${key}\nEND`])
      expect((await sandbox.spawn(["bash", "-c", (await guard.call("bash", { command })).command]).exited).stdout).toBe(
        `${value}\n`,
      )
  })
})

describe("a session's mapping", () => {
  test("is shared with its subagents and with no other session", async () => {
    const guard = await startGuard(sandbox)
    guard.parents.child = "s1"
    const key = await hidden(guard, `PASSWORD=${secret}`)
    expect(await guard.hide(secret, "child")).toBe(key)
    expect(await hidden(guard, `PASSWORD=${secret}`, "other")).not.toBe(key)
    await expect(guard.call("write", { key }, "other")).rejects.toThrow("not a placeholder")
  })

  test("keeps what the current request holds past the TTL and the cap, and evicts the least recently used", async () => {
    const guard = await startGuard(sandbox, { session: { max_mappings: 2 } })
    const all = "81.0.1.1 81.0.1.2 81.0.1.3"
    const keys = await guard.hide(all)
    later(2)
    await guard.hide("81.0.1.1", "other")
    expect(await guard.reply(keys)).toBe(all)
    await guard.hide("81.0.1.3")
    await guard.hide("81.0.1.1")
    await guard.hide("81.0.1.4")
    expect(await guard.reply(keys)).toMatch(/^81\.0\.1\.1 __VG\w+ __VG\w+$/)
  })

  test("lets a value expire, and still hides it when it comes back bare", async () => {
    const guard = await startGuard(sandbox)
    const key = await hidden(guard, `PASSWORD=${secret}`)
    await guard.hide("something else")
    later(2)
    await guard.hide("something else")
    expect(await guard.reply(key)).toBe(key)
    expect(await guard.hide(`-p${secret}!`)).toBe(`-p${key}!`)
    expect(await guard.reply(key)).toBe(secret)
  })

  test("survives a restart with no history and no secret on disk, until the session is deleted", async () => {
    const first = await startGuard(sandbox, {}, { DB_PASSWORD: secret })
    const key = await first.hide(secret)
    await first.dispose()
    const files = globSync(`${sandbox.home}/.local/state/tfcode/vibeguard/**/*.json`)
    expect(files).toHaveLength(2)
    for (const file of files)
      expect([readFileSync(file, "utf8").includes(secret), statSync(file).mode & 0o77]).toEqual([false, 0])

    const second = await startGuard(sandbox)
    expect(await second.hide(`use ${secret}`)).toBe(`use ${key}`)
    await second.event("session.deleted", { info: { id: "s1" } })
    expect(files.filter(existsSync)).toHaveLength(1)
    expect(await second.reply(key)).toBe(key)
  })

  test("leaves memory once the session has been idle for the TTL", async () => {
    const guard = await startGuard(sandbox, { session: { ttl: "20ms" } })
    const { mask } = projectRegistry(sandbox.directory).redactor
    await guard.hide(`PASSWORD=${secret}`)
    expect(await mask(secret)).toBe("[redacted password]")
    await guard.event("session.idle", { sessionID: "s1" })
    // Without a session id, only the mappings in memory are consulted.
    await waitFor(async () => (await mask(secret)) === secret)
    await waitFor(async () => (await mask(secret, "s1")) === "[redacted password]")
  })

  test("keeps a summary's placeholders where the next compaction would be signed", async () => {
    const guard = await startGuard(sandbox)
    const key = await guard.hide(token)
    const model = { api: { npm: "@ai-sdk/amazon-bedrock" } }
    await guard.trigger("chat.params", { sessionID: "s1", agent: "compaction", model }, {})
    expect(await guard.reply(key)).toBe(key)
    await guard.trigger("chat.params", { sessionID: "s1", agent: "build", model }, {})
    expect(await guard.reply(key)).toBe(token)
  })

  test("treats an id as a credential once it turns out to be one", async () => {
    const [guard, id] = [await startGuard(sandbox, { patterns: { builtin: ["uuid"] } }), uuid()]
    const key = await guard.hide(id)
    await guard.reply(key)
    await guard.hide(`API_KEY=${id}`)
    await expect(guard.call("websearch", { query: key })).rejects.toThrow("stands for a credential")
    expect(await projectRegistry(sandbox.directory).redactor.mask(id, "s1")).toBe("[redacted uuid]")
  })

  test("restores a placeholder from before a restart that only the stored history explains", async () => {
    const key = await (await startGuard(sandbox)).hide("ana@corp.co")
    const guard = await startGuard(sandbox)
    await guard.hide("a summary")
    guard.stored.s1 = [result("ana@corp.co")]
    expect(await guard.call("write", { key })).toEqual({ key: "ana@corp.co" })
  })
})

describe("the redactor on the projectRegistry", () => {
  test("masks credentials, the session's bare ones too, in words, and leaves addresses", async () => {
    const guard = await startGuard(sandbox)
    const [key, address] = placeholdersIn(await guard.hide(`PASSWORD=${secret} bo@corp.co`))
    const { mask } = projectRegistry(sandbox.directory).redactor
    const expected = "[redacted github token] [redacted password] ana@corp.co [redacted] bo@corp.co"
    for (const sessionID of ["s1", undefined])
      expect(await mask(`${token} ${secret} ana@corp.co ${key} ${address}`, sessionID)).toBe(expected)
  })

  test("is removed when its own instance is disposed of, and not when an older one is", async () => {
    const [old, fresh] = [await startGuard(sandbox), await startGuard(sandbox)]
    await old.dispose()
    expect(projectRegistry(sandbox.directory).redactor).toBeDefined()
    await fresh.dispose()
    expect(projectRegistry(sandbox.directory).redactor).toBeUndefined()
  })
})
