export function isAllowedHost(url: string, hosts: readonly string[]): boolean {
  const hostname = URL.parse(url)?.hostname ?? ""
  return hosts.some((host) => (host.startsWith("*.") ? hostname.endsWith(host.slice(1)) : hostname === host))
}

export function urlsIn(text: string): string[] {
  return text.match(/https?:\/\/[!#-;=?-_a-~]+/g) ?? []
}

/** Whether one of `texts` contains exactly this URL. A longer URL that starts with it does not count. */
export function isWrittenIn(url: string, texts: readonly string[]): boolean {
  return texts.some((text) =>
    urlsIn(text).some((written) => written.startsWith(url) && /^[.,;:!?')\]*]*$/.test(written.slice(url.length))),
  )
}
