import * as v1 from "../v1/picker.ts"
import * as v2 from "../v2/picker.ts"
import type { Picker } from "./picker.ts"
import { statusDrawer } from "./status-line.ts"

/** The parts of each line's TUI API through which a status is drawn. */
interface StatusApi1 {
  route: { current: { params?: { sessionID?: string } } }
  theme: { current: { accent: unknown } }
  slots: { register(plugin: { slots: { app_bottom(): unknown } }): unknown }
}
interface StatusApi2 {
  theme: { text: { base: unknown } }
  ui: { slot(claim: { append: "session.composer.top"; render(input: { sessionID: string }): unknown }): unknown }
}

/** The default export of our TUI plugin, with the picker of perks and the status line. OpenCode 1 calls `tui`, and OpenCode 2 `setup`. */
export function tuiPlugin(id: string, picker: Picker): object {
  return {
    id,
    async tui(api: v1.TuiApi & StatusApi1): Promise<void> {
      v1.offerPicker(api, picker)
      const draw = await statusDrawer()
      // The sidebar is hidden at 100 columns, and the slot beside the prompt is too narrow.
      api.slots.register({
        slots: {
          app_bottom: () =>
            draw(
              () => api.route.current.params?.sessionID,
              () => api.theme.current.accent,
            ),
        },
      })
    },
    async setup(context: v2.TuiContext & StatusApi2): Promise<() => void> {
      const stop = v2.offerPicker(context, picker)
      const draw = await statusDrawer()
      context.ui.slot({
        append: "session.composer.top",
        render: (input) =>
          draw(
            () => input.sessionID,
            () => context.theme.text.base,
          ),
      })
      return stop
    },
  }
}
