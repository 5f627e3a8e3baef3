import { createHost } from "agent-perks/embed"

const host = await createHost({ directory: process.argv[2] ?? process.cwd() })
for (const { message } of host.failures) console.error(message)
console.log("Tools:", Object.keys(host.tools).join(", "))

for (const filePath of ["README.md", ".env"]) {
  const call = { tool: "read", sessionID: "example", callID: filePath }
  const verdict = await host.trigger("tool.execute.before", call, { args: { filePath } }).then(
    () => "allowed",
    (error: Error) => `blocked (${error.message})`,
  )
  console.log(`Reading ${filePath}: ${verdict}`)
}

await host.dispose()
