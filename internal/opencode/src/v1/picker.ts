import { messageOf } from "@agent-perks/system"
import type { CallRoute } from "./api.ts"

const PICKER_COMMAND = "perks.pick"

export interface Choice {
  title: string
  value: string
  description: string
}

export interface Picker {
  choices(directory: string): Promise<Choice[]>
  /** Acts on a choice, and returns what to tell the user. */
  choose(directory: string, value: string): Promise<{ variant: "info" | "warning"; message: string }>
}

/** The part of OpenCode 1's TUI plugin API that the picker uses. */
interface TuiApi {
  state: { path: { directory: string } }
  keymap: { registerLayer(layer: { commands: object[] }): unknown }
  ui: {
    dialog: { replace(render: () => unknown): void; setSize(size: "large"): void }
    toast(toast: { variant: "info" | "warning" | "error"; message: string }): void
    DialogSelect(props: { title: string; options: Choice[]; onSelect(choice: Choice): void }): unknown
  }
}

export async function openPicker(request: CallRoute): Promise<void> {
  await request("post", "/tui/publish", { type: "tui.command.execute", properties: { command: PICKER_COMMAND } })
}

/** Acts on the value just `chosen`, if there is one, and shows the choices. */
async function show(api: TuiApi, picker: Picker, chosen?: string): Promise<void> {
  const { directory } = api.state.path
  try {
    if (chosen) api.ui.toast(await picker.choose(directory, chosen))
    // The dialog would mark a `current` row with a ●, which reads as "on". So the row just chosen goes first instead.
    const options = (await picker.choices(directory)).sort(
      (a, b) => Number(b.value === chosen) - Number(a.value === chosen),
    )
    const onSelect = ({ value }: Choice): unknown => show(api, picker, value)
    api.ui.dialog.replace(() => api.ui.DialogSelect({ title: "Perks: Enter switches", options, onSelect }))
    api.ui.dialog.setSize("large")
  } catch (error) {
    api.ui.toast({ variant: "error", message: messageOf(error) })
  }
}

/** The default export of a TUI plugin that offers the picker of perks. */
export function pickerPlugin(id: string, picker: Picker): object {
  return {
    id,
    // The TUI of OpenCode 2 loads a package's `./tui` by itself, and would report one without `setup` as failed.
    setup(): void {},
    async tui(api: TuiApi): Promise<void> {
      // The hub's `/plugins` opens it. A second command of that name would stand beside that one in the autocomplete.
      const command = { namespace: "palette", name: PICKER_COMMAND, category: "Perks", slashName: "perks" }
      api.keymap.registerLayer({
        commands: [{ ...command, title: "Switch perks on and off", run: () => void show(api, picker) }],
      })
    },
  }
}
