import type { Picker } from "./picker.ts"
import * as v1 from "./v1/picker.ts"
import * as v2 from "./v2/picker.ts"

/** The default export of a TUI plugin that offers the picker of perks. OpenCode 1 calls `tui`, and OpenCode 2 `setup`. */
export function pickerPlugin(id: string, picker: Picker): object {
  return {
    id,
    tui: async (api: v1.TuiApi): Promise<void> => v1.offerPicker(api, picker),
    setup: (context: v2.TuiContext): (() => void) => v2.offerPicker(context, picker),
  }
}
