import { expect, setDefaultTimeout, test } from "bun:test"
import { startOpenCode } from "@agent-perks/testkit"
import { mappingFor, PLUGIN } from "./guard.fixture.ts"

setDefaultTimeout(120_000)

test("secrets in UTF-16 files reach the model neither as printed nor bare", async () => {
  const wide = (text) => Buffer.from(`\uFEFF${text}\r\n`, "utf16le")
  const files = {
    ".env": wide("DB_PASSWORD=quiet-Otter-7141"),
    "big.txt": wide('api_key = "kT9wQ2xLm4Zp7Rv1"').swap16(),
  }
  await using opencode = await startOpenCode({ plugins: [PLUGIN], files })
  const cat = (file) => ({ tool: "bash", args: { command: `cat ${file}` } })
  const { requests } = await opencode.prompt("Is quiet-Otter-7141 it?", [cat(".env"), cat("big.txt")])
  expect(requests[1].last).toContain("DB_PASSWORD=__VG_")
  expect(requests[2].last).toContain('api_key = "__VG_')
  for (const { raw } of requests) expect(raw.replaceAll("\\u0000", "")).not.toMatch(/Otter|kT9wQ2/)
})

test("other text with NULs stays as it is", () => {
  for (const text of ["h\0e\0l\0l\0o\0", "src/a.ts\0src/b.ts\0"]) expect(mappingFor().redact(text)).toBe(text)
})
