import type { Use } from "./restore.ts"

/** With `replaceAll`, OpenCode's edit tool reads `$$`, `$&` and the like in the new text as JavaScript's patterns. */
export function replacementFault(replacement: string, uses: readonly Use[]): string | undefined {
  const use = uses.find(({ entry, end }) => /\$[$&`']/.test(entry.value + (replacement[end] ?? "")))
  return use && `replaceAll would change the value of ${use.entry.placeholder}. Edit each place by itself instead.`
}
