import { loadConfig } from "@agent-perks/config"
import { messageOf } from "@agent-perks/system"
import { PICKER_COMMAND } from "./perks/tool.ts"

interface Choice {
  title: string
  value: string
  description: string
}

/** The part of OpenCode's TUI plugin API that the picker uses. */
interface TuiApi {
  state: { path: { directory: string } }
  keymap: { registerLayer(layer: { commands: object[] }): unknown }
  ui: {
    dialog: { replace(render: () => unknown): void; setSize(size: "large"): void }
    toast(toast: { variant: "info" | "warning" | "error"; message: string }): void
    DialogSelect(props: { title: string; options: Choice[]; current?: string; onSelect(choice: Choice): void }): unknown
  }
}

/** Shows the perks. Choosing one switches it and shows them again; the hub then picks the change up. */
async function pick(api: TuiApi, current?: string): Promise<void> {
  const [{ listPerks, mark }, { describeSwitched, switchPerks }] = await Promise.all([
    import("./perks/state.ts"),
    import("./perks/switch.ts"),
  ])
  const place = { directory: api.state.path.directory }
  const perks = listPerks(await loadConfig(place))

  async function toggle(name: string): Promise<void> {
    const switched = await switchPerks(place, [name], !perks.some((perk) => perk.name === name && perk.enabled))
    api.ui.toast({ variant: switched[0]?.overridden ? "warning" : "info", message: describeSwitched(switched) })
    await pick(api, name)
  }

  const options = perks.map(({ name, enabled, description }) => ({
    title: `${mark(enabled)} ${name}`,
    value: name,
    description,
  }))
  // The dialog marks its `current` row with a ●, which would read as "on". So the row just switched goes first instead.
  options.sort((a, b) => Number(b.value === current) - Number(a.value === current))
  const onSelect = ({ value }: Choice): void => report(api, toggle(value))
  api.ui.dialog.replace(() => api.ui.DialogSelect({ title: "Perks: Enter switches", options, onSelect }))
  api.ui.dialog.setSize("large")
}

function report(api: TuiApi, work: Promise<void>): void {
  work.catch((error) => api.ui.toast({ variant: "error", message: messageOf(error) }))
}

/** The `/plugins` picker, for the `plugin` list of OpenCode's `tui.json`. */
export default {
  id: "agent-perks",
  async tui(api: TuiApi): Promise<void> {
    // The hub's `/plugins` opens it. A second command of that name would only stand beside that one in the autocomplete.
    const command = { namespace: "palette", name: PICKER_COMMAND, category: "Perks", slashName: "perks" }
    const run = (): void => report(api, pick(api))
    api.keymap.registerLayer({ commands: [{ ...command, title: "Switch perks on and off", run }] })
  },
}
