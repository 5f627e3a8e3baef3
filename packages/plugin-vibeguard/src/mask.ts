// Masking for a process that runs no OpenCode, such as a runner or the gateway.

import type { MaskModule } from "@agent-perks/builtin"
import { loadSettings } from "./load-settings.ts"
import { createPlaceholders } from "./mapping/placeholders.ts"
import { SecretTable, type TableContents } from "./mapping/secret-table.ts"
import { createMask } from "./redactor.ts"

export const openMask: MaskModule["openMask"] = (config, { options, secrets = [] }) => {
  const { settings } = loadSettings(config, options)
  if (!settings.enabled) return undefined
  const placeholders = createPlaceholders(settings.placeholder_prefix)
  const mask = createMask({ settings, placeholders, project: config })
  const tables = (secrets as TableContents[]).map((each) =>
    SecretTable.from(each, { placeholders, limits: settings.session }),
  )
  return (text) => mask(text, tables)
}
