// Writes plugin.schema.json, for editors. A test fails while that file is behind the source.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { editorSchema } from "../src/format/schema.ts"

const file = join(import.meta.dirname, "../plugin.schema.json")
writeFileSync(file, JSON.stringify(editorSchema(), null, 2))
Bun.spawnSync([process.execPath, "run", "format", file], { cwd: join(import.meta.dirname, "../../..") })
