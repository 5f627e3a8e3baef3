import { createHash } from "node:crypto"
import { join } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { type Env, folders, openStore } from "@agent-perks/system"
import { z } from "zod"

const storedSchema = z.object({ manifests: z.record(z.string(), z.string()) })

/** The last valid text of each manifest that has a guard, by name, for one root folder. */
export interface LastGood {
  texts: Map<string, string>
  /** Writes `texts` to disk for later processes. */
  save(): Promise<void>
}

export function openLastGood(root: string, env: Env, report: (message: string) => void): LastGood {
  const store = openStore<z.output<typeof storedSchema>>({
    file: join(folders(env).state, "manifests", `${createHash("sha256").update(root).digest("hex").slice(0, 32)}.json`),
    version: 1,
    empty: () => ({ manifests: {} }),
    parse: storedSchema.parse,
    report,
  })
  let saved = store.read().manifests
  const texts = new Map(Object.entries(saved))
  return {
    texts,
    async save() {
      if (isDeepStrictEqual(saved, Object.fromEntries(texts))) return
      await store.update((data) => {
        saved = Object.fromEntries(texts)
        data.manifests = saved
      })
    },
  }
}
