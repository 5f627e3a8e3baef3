// What the picker of perks does on both lines of OpenCode. Each line draws it through its own TUI API.

import { messageOf } from "@agent-perks/system"

export const PICKER_TITLE = "Perks: Enter switches"

export interface Toast {
  variant: "info" | "warning" | "error"
  message: string
}

export interface Choice {
  title: string
  value: string
  description: string
}

export interface Picker {
  choices(directory: string): Promise<Choice[]>
  /** Acts on a choice, and returns what to tell the user. */
  choose(directory: string, value: string): Promise<Toast>
}

/** Acts on the value just `chosen`, if there is one, and returns the choices to show. After an error there are none. */
export async function nextChoices(
  picker: Picker,
  directory: string,
  chosen: string | undefined,
  toast: (toast: Toast) => void,
): Promise<Choice[] | undefined> {
  try {
    if (chosen) toast(await picker.choose(directory, chosen))
    // The dialog would mark a `current` row with a ●, which reads as "on". So the row just chosen goes first instead.
    return (await picker.choices(directory)).sort((a, b) => Number(b.value === chosen) - Number(a.value === chosen))
  } catch (error) {
    toast({ variant: "error", message: messageOf(error) })
    return undefined
  }
}
