import { expect, setDefaultTimeout, test } from "bun:test"
import { unattendedEnv } from "@agent-perks/builtin"
import { createSandbox } from "@agent-perks/testkit"
import { placeholdersIn, startGuard, user } from "../guard.fixture.ts"
import { githubToken, password } from "../samples.fixture.ts"

setDefaultTimeout(120_000)

const [token, secret] = [githubToken(), password()]

test("no credential is stored in a job or a manifest, where an address and a keyword are", async () => {
  await using sandbox = await createSandbox()
  const guard = await startGuard(sandbox, {
    patterns: { keywords: ["Falcon"], regex: [{ pattern: "(?<=pin )\\d+" }] },
  })
  guard.stored.s1 = [user("See https://mine.test/Falcon")]
  const [key, word, pin, keyword, mail] = placeholdersIn(
    await guard.hide(`${token} PASSWORD=${secret} pin 482913 Falcon ana@corp.co`),
  )
  for (const tool of ["schedule_job", "create_routine", "update_job", "plugin_manage"]) {
    for (const args of [{ prompt: key }, { checklist: [word] }, { gate: { command: pin } }])
      await expect(guard.call(tool, args)).rejects.toThrow("given to other sessions")
    await expect(guard.call(tool, { prompt: `Get https://other.test/${keyword}` })).rejects.toThrow("restore_hosts")
    expect(await guard.call(tool, { prompt: `Tell ${mail} of ${keyword}, at https://mine.test/${keyword}.` })).toEqual({
      prompt: "Tell ana@corp.co of Falcon, at https://mine.test/Falcon.",
    })
  }
})

test("a job's reply keeps no value that a later session would miss, where its subagent's and its summary do", async () => {
  await using sandbox = await createSandbox()
  const guard = await startGuard(sandbox, undefined, unattendedEnv({ kind: "job", name: "watch" }))
  guard.parents.child = "s1"
  const text = placeholdersIn(await guard.hide(`${token} PASSWORD=${secret} ana@corp.co`)).join(" ")
  expect(await guard.reply(text)).toBe(`${token} [redacted password] ana@corp.co`)
  expect(await guard.reply(text, "child")).toBe(`${token} ${secret} ana@corp.co`)
  await guard.trigger("chat.params", { sessionID: "s1", agent: "compaction", model: { api: { npm: "" } } }, {})
  expect(await guard.reply(text)).toBe(text)
})
