/** Whether all of `text` fits a pattern in which `*` is any text and `?` any character. A regex would backtrack at each `*`. */
export function fitsWildcard(text: string, pattern: string): boolean {
  let [at, next, star, starAt] = [0, 0, -1, 0]
  while (at < text.length) {
    if (pattern[next] === "*") [star, starAt] = [next++, at]
    else if (pattern[next] === "?" || pattern[next] === text[at]) [at, next] = [at + 1, next + 1]
    // Only the latest star ever has to take more.
    else if (star >= 0) [at, next] = [++starAt, star + 1]
    else return false
  }
  return /^\**$/.test(pattern.slice(next))
}
