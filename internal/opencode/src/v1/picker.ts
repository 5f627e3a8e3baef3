import { type Choice, nextChoices, PICKER_TITLE, type Picker, type Toast } from "../tui/picker.ts"
import type { CallRoute } from "./api.ts"

const PICKER_COMMAND = "perks.pick"

/** The part of OpenCode 1's TUI plugin API that the picker uses. */
export interface TuiApi {
  state: { path: { directory: string } }
  keymap: { registerLayer(layer: { commands: object[] }): unknown }
  ui: {
    dialog: { replace(render: () => unknown): void; setSize(size: "large"): void }
    toast(toast: Toast): void
    DialogSelect(props: { title: string; options: Choice[]; onSelect(choice: Choice): void }): unknown
  }
}

export async function openPicker(request: CallRoute): Promise<void> {
  await request("post", "/tui/publish", { type: "tui.command.execute", properties: { command: PICKER_COMMAND } })
}

async function show(api: TuiApi, picker: Picker, chosen?: string): Promise<void> {
  const options = await nextChoices(picker, api.state.path.directory, chosen, (toast) => api.ui.toast(toast))
  if (!options) return
  const onSelect = ({ value }: Choice): unknown => show(api, picker, value)
  api.ui.dialog.replace(() => api.ui.DialogSelect({ title: PICKER_TITLE, options, onSelect }))
  api.ui.dialog.setSize("large")
}

export function offerPicker(api: TuiApi, picker: Picker): void {
  // The hub's `/plugins` opens it. A second command of that name would stand beside that one in the autocomplete.
  const command = { namespace: "palette", name: PICKER_COMMAND, category: "Perks", slashName: "perks" }
  api.keymap.registerLayer({
    commands: [{ ...command, title: "Switch perks on and off", run: () => void show(api, picker) }],
  })
}
