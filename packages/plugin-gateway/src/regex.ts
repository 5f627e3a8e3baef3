/** A regex that may begin with flags, as Python and ripgrep write them: `(?i)…`. */
export function toRegex(pattern: string): RegExp {
  const [inline = "", flags] = /^\(\?([ims]+)\)/.exec(pattern) ?? []
  return new RegExp(pattern.slice(inline.length), flags)
}
