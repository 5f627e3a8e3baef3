import { HUB_PACKAGE, loadConfig } from "@agent-perks/config"
import { tuiPlugin } from "@agent-perks/opencode/hub"
import { listPerks, mark } from "./perks/state.ts"
import { describeSwitched, switchPerks } from "./perks/switch.ts"

/** The status line and the `/plugins` picker, for OpenCode's `tui.json`. The picker only writes the config, and the hub picks the change up. */
export default tuiPlugin(HUB_PACKAGE, {
  async choices(directory) {
    return listPerks(await loadConfig({ directory })).map(({ name, enabled, description }) => ({
      title: `${mark(enabled)} ${name}`,
      value: name,
      description,
    }))
  },
  async choose(directory, perk) {
    const switched = await switchPerks({ directory }, [perk], !(await loadConfig({ directory })).builtin(perk).on)
    return { variant: switched[0]?.overridden ? "warning" : "info", message: describeSwitched(switched) }
  },
})
