import { expect, test } from "bun:test"
import { tmpdir } from "node:os"
import { confineTools } from "./confine.ts"

const allow = () => {}
const limits = { locate: (path) => path, checkRead: allow, checkWrite: allow, checkUrl: allow, ready: allow }

test("under the sandbox, no path may name another machine", async () => {
  const hooks = confineTools(limits, `${tmpdir()}/no such project`)
  const call = (tool, args) => hooks["tool.execute.before"]({ tool }, { args })
  for (const [tool, args] of [
    ["read", { filePath: "gpu:/work/a.py" }],
    ["grep", { path: "gpu:~/work" }],
    ["bash", { command: "ls", workdir: "gpu:/work" }],
    ["apply_patch", { patchText: "*** Begin Patch\n*** Add File: gpu:/work/a.py\n+a\n*** End Patch" }],
  ])
    await expect(call(tool, args)).rejects.toThrow("may be on another machine")
  for (const filePath of ["./gpu:/work/a.py", "notes:old.md"]) await call("write", { filePath })
  await hooks.dispose()
})
