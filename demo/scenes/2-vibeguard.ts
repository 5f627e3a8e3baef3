import { randomBytes } from "node:crypto"
import { type ModelRequest, type Reply, serve } from "@agent-perks/testkit"
import { heading, sampleProject, say } from "../stage.ts"

export default async function vibeguard(): Promise<void> {
  const settings = `database: postgres://app:${randomBytes(6).toString("hex")}@10.1.2.3/shop\nowner: ops@corp.co\n`
  await using project = await sampleProject({ "tfcode.json": { perks: { vibeguard: true } }, "deploy.yaml": settings })
  const opencode = await serve(project)

  let line = ""
  function copyDatabase({ last }: ModelRequest): Reply {
    line = /database: \S+/.exec(last)?.[0] ?? ""
    return { tool: "write", args: { filePath: "replica.yaml", content: line } }
  }
  function lookUp(): Reply {
    return { tool: "webfetch", args: { url: `${project.model.url}/?q=${/app:(\w+)@/.exec(line)?.[1]}` } }
  }
  const read = { tool: "read", args: { filePath: "deploy.yaml" } }
  const { requests, calls } = await opencode.prompt("Give the replica the same database", [read, copyDatabase, lookUp])

  heading("VibeGuard shows the model placeholders, and gives files the real values")
  say("deploy.yaml", settings)
  say("model is sent", requests[1]?.last.match(/^\d+: .*/gm)?.join("\n") ?? "")
  say("model writes", line)
  say("replica.yaml", project.read("replica.yaml"))

  heading("It does not put the password into a URL that the model chose")
  say("model is sent", calls[2]?.error ?? "")
}
