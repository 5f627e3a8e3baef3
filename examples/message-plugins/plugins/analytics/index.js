// CommonJS. Counts events, and logs the totals after each reply and every ten minutes.
exports.activate = (ctx) => {
  const counts = { message_received: 0, response_ready: 0 }
  const report = () => ctx.log("INFO", `${counts.message_received} in, ${counts.response_ready} out`)

  ctx.on("*", ({ type }) => {
    counts[type] = (counts[type] ?? 0) + 1
    if (type === "response_ready") report()
  })
  setInterval(report, 600_000)
}
