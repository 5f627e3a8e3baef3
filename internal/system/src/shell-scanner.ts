import { escapeRegex } from "./text.ts"

/** How a POSIX shell treats the text at some position of a command. */
export type Quoting = "none" | "single" | "double" | "comment" | "heredoc" | "quoted-heredoc"

export interface ShellToken {
  /** `open` and `close` are the two ends of `$(…)`. A `separator` is unquoted white space, `;`, `&`, `|`, `(` or `)`. */
  kind: "text" | "escape" | "quote" | "open" | "close" | "separator"
  /** One character, except for an escape, `$(`, a comment or the body of a here-document. */
  text: string
  start: number
  /** The quoting just before the token. */
  quoting: Quoting
  /** Whether the token is inside `${…}`. */
  inParameter: boolean
  /** Describes the first syntax so far that the scanner does not follow. From there on, `quoting` may be wrong. */
  unsupported: string | undefined
}

/** The command's top level, or the inside of one `$(…)`. */
interface Level {
  quoting: "none" | "single" | "double"
  parentheses: number
  braces: number
}

const HEREDOC = /<<(-?) *(\\|["']?)([\w.-]+)/y

function unsupportedSyntax(ahead: string, { quoting }: Level): string | undefined {
  if (quoting === "single") return undefined
  if (ahead.startsWith("`")) return "after a backquote; write $(…)"
  if (/^\$\(\(|^\$\[/.test(ahead) || (quoting === "none" && ahead.startsWith("(("))) return "in or after arithmetic"
  return quoting === "none" && ahead.startsWith("$'") ? "after $'…'" : undefined
}

/** Reads the token at `start`, and updates `levels` to the state after it. */
function readToken(command: string, start: number, levels: Level[]): Pick<ShellToken, "kind" | "text"> {
  const level = levels.at(-1) as Level
  const ahead = command.slice(start, start + 3)
  const text = ahead.charAt(0)
  if (level.quoting === "single" && text !== "'") return { kind: "text", text }
  if (text === "\\") return { kind: "escape", text: ahead.slice(0, 2) }
  if (text === '"' || (text === "'" && level.quoting !== "double")) {
    level.quoting = level.quoting !== "none" ? "none" : text === "'" ? "single" : "double"
    return { kind: "quote", text }
  }
  if (ahead.startsWith("$(")) {
    levels.push({ quoting: "none", parentheses: 0, braces: 0 })
    return { kind: "open", text: "$(" }
  }
  // `${{` is not valid shell, so it is a dollar sign before a template's `{{name}}`.
  if (/^\$\{(?!\{)/.test(ahead)) level.braces++
  if (text === "}" && level.braces > 0) level.braces--
  const inRedirection = text === "&" && /[<>]/.test(command.charAt(start - 1))
  if (level.quoting === "double" || inRedirection || !/[\s;&|()]/.test(text)) return { kind: "text", text }
  if (text === ")" && level.parentheses === 0 && levels.length > 1) {
    levels.pop()
    return { kind: "close", text }
  }
  if (text === "(") level.parentheses++
  if (text === ")" && level.parentheses > 0) level.parentheses--
  return { kind: "separator", text }
}

/** The lines from `start` up to and including the delimiter of a here-document that `HEREDOC` matched. */
function heredocBody(command: string, start: number, [, dash, , delimiter = ""]: RegExpExecArray): string {
  const rest = command.slice(start)
  const last = new RegExp(`(?:^|\\n)${dash ? "\\t*" : ""}${escapeRegex(delimiter)}(?:\\n|$)`).exec(rest)
  return last ? rest.slice(0, last.index + last[0].length) : rest
}

/** Splits a POSIX shell command into tokens that say how each part is quoted. Their texts add up to `command`. */
export function scanShell(command: string): ShellToken[] {
  const tokens: ShellToken[] = []
  const levels: Level[] = [{ quoting: "none", parentheses: 0, braces: 0 }]
  const heredocs: RegExpExecArray[] = []
  let unsupported: string | undefined
  let atWordStart = true

  for (let start = 0; start < command.length; ) {
    const level = levels.at(-1) as Level
    const { quoting } = level
    const inParameter = levels.some(({ braces }) => braces > 0)
    const add = (kind: ShellToken["kind"], text: string, quoting: Quoting): void => {
      tokens.push({ kind, text, start, quoting, inParameter, unsupported })
      start += text.length
    }

    if (command[start] === "#" && atWordStart && level.braces === 0) {
      add("text", command.slice(start).split("\n", 1)[0] as string, "comment")
      continue
    }
    unsupported ??= unsupportedSyntax(command.slice(start, start + 3), level)
    HEREDOC.lastIndex = start
    const heredoc = quoting === "none" && command[start - 1] !== "<" && HEREDOC.exec(command)
    if (heredoc) heredocs.push(heredoc)

    const { kind, text } = readToken(command, start, levels)
    add(kind, text, quoting)
    // The shell removes a line continuation before it looks for words. A `)` may be inside a word, as in `<(a)#b`.
    if (text !== "\\\n") atWordStart = kind === "open" || (kind === "separator" && /[ \t\n;&|(]/.test(text))
    if (kind === "separator" && text === "\n")
      for (const opened of heredocs.splice(0))
        add("text", heredocBody(command, start, opened), opened[2] ? "quoted-heredoc" : "heredoc")
  }
  return tokens
}
