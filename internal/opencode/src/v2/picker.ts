import { type Choice, nextChoices, PICKER_TITLE, type Picker, type Toast } from "../tui/picker.ts"
import type { Bridge } from "./bridge.ts"

/** The server's plugin reaches the TUI's through an event of this RPC service. */
const SERVICE = { id: "agent-perks", methods: {}, events: { pick: { schema: { type: "object" } } } }

/** The part of OpenCode 2's TUI plugin context that the picker uses. */
export interface TuiContext {
  location?: { directory: string }
  data: { on(type: string, handler: (event: { data: { sessionID?: string } }) => void): () => void }
  keymap: { layer(define: () => { mode: "global"; commands: object[] }): void }
  ui: {
    dialog: {
      select(dialog: { title: string; options: Choice[] }): Promise<string | undefined>
      set(options: { size: "large" }): void
    }
    toast: { show(toast: Toast): void }
    router: { current(): { sessionID?: string } }
    slot(claim: { append: "app"; render(): null }): () => void
  }
}

export async function openPicker({ ctx }: Bridge, sessionID: string): Promise<void> {
  const service = await ctx.rpc.register(SERVICE, {})
  await service.events.emit("pick", { sessionID })
  await service.dispose()
}

export function offerPicker(context: TuiContext, picker: Picker): () => void {
  const { ui } = context
  async function show(chosen?: string): Promise<void> {
    const directory = context.location?.directory ?? process.cwd()
    const options = await nextChoices(picker, directory, chosen, (toast) => ui.toast.show(toast))
    if (!options) return
    const choosing = ui.dialog.select({ title: PICKER_TITLE, options })
    ui.dialog.set({ size: "large" })
    const next = await choosing
    if (next) await show(next)
  }
  const command = { id: "perks.pick", title: "Switch perks on and off", group: "Perks", palette: true }
  // A command can only be registered while a part of the screen is drawn.
  ui.slot({
    append: "app",
    render() {
      context.keymap.layer(() => ({
        mode: "global",
        commands: [{ ...command, slash: { name: "perks" }, run: () => void show() }],
      }))
      return null
    },
  })
  // Every TUI on the shared service gets the event, and only the one that shows that session has asked for it.
  return context.data.on(`rpc.${SERVICE.id}.pick`, ({ data }) => {
    if (data.sessionID === ui.router.current().sessionID) void show()
  })
}
