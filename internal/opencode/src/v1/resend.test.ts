import { expect, test } from "bun:test"
import { once } from "node:events"
import { createServer } from "node:http"
import { createOpencodeClient } from "@opencode-ai/sdk"
import { connect } from "../connect.ts"

test("a plugin's call is made again if the server has closed its connection", async () => {
  const answered = []
  let drops = 0
  const server = createServer((request, response) => {
    if (drops-- > 0) return void request.socket.destroy()
    answered.push(request.url)
    response.setHeader("content-type", "application/json").end('{ "parentID": "ses_0" }')
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  const client = createOpencodeClient({ baseUrl: `http://127.0.0.1:${server.address().port}` })
  const opencode = connect({ client, directory: "/" }, {})

  drops = 3
  await opencode.abort("ses_1")
  drops = 3
  expect(await opencode.parentOf("ses_1")).toBe("ses_0")
  expect(answered).toEqual(["/session/ses_1/abort", "/session/ses_1"])
  server.close().closeAllConnections()
})
