import { expect, test } from "bun:test"
import { execFileSync } from "node:child_process"
import { mappingFor } from "../guard.fixture.ts"

test("a known password stays hidden when a shell prints it with its own quoting", () => {
  for (const value of ["p$ss&W0rd!x9", "it's(W0rd)*x9", "k2,W0rd;[x]^9", "k2|W0rd`x9?#"]) {
    const { redact, restore } = mappingFor()
    expect(redact(`{ "password": "${value}" }`)).not.toContain("W0rd")
    for (const script of ['printf "%q" "$V"', "declare -p V", "set | grep ^V=", 'exec 2>&1; set -x; : "$V"']) {
      const printed = execFileSync("bash", ["-c", script], { env: { PATH: process.env.PATH, V: value } }).toString()
      expect(printed).toContain("W0rd")
      expect(redact(printed)).not.toContain("W0rd")
      expect(restore(redact(printed))).toBe(printed)
    }
  }
})
