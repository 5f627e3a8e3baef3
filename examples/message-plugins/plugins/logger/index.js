// CommonJS. Keeps a transcript beside itself.
const { appendFileSync } = require("node:fs")
const { join } = require("node:path")

exports.activate = (ctx) => {
  const file = join(ctx.getTinyAGIHome(), "plugins", "logger", "messages.log")
  const note = ({ timestamp }, who, text) =>
    appendFileSync(file, `${new Date(timestamp).toISOString()} ${who}: ${JSON.stringify(text)}\n`)

  ctx.on("message_received", (event) => note(event, `${event.sender} on ${event.channel}`, event.message))
  ctx.on("response_ready", (event) => note(event, event.agentId, event.responseText))
}
