const HEADER = /^diff --git "?\w\/(.+?)"? "?\w\/(.+?)"?$/

/** git writes each byte of an unusual name in octal. */
const unquote = (name: string): string =>
  name.replace(/(?:\\[0-7]{3})+/g, (run) =>
    Buffer.from(Array.from(run.matchAll(/\d+/g), ([digits]) => Number.parseInt(digits, 8))).toString(),
  )

/** Takes the changes of closed files out of a `<diff>` block. A file whose name is not understood counts as closed. */
export function withoutClosedFiles(text: string, isOpen: (path: string) => boolean): string {
  let hiding = false
  // Each line of a file's content has a sign in front, so none can pass for a header or for the end.
  const lines = text.split("\n").flatMap((line) => {
    if (line === "</diff>") hiding = false
    if (!line.startsWith("diff --git ")) return hiding ? [] : line
    const names = HEADER.exec(line)?.slice(1).map(unquote)
    hiding = !names?.every((name) => !/\\| "?\w\//.test(name) && isOpen(name))
    return hiding ? [line, "(This change is not shown.)"] : line
  })
  return lines.join("\n")
}
