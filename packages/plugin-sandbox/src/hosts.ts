import type { Settings } from "./settings.ts"

export type Network = Pick<Settings, "allow_hosts" | "forward_ports">

const REGISTRIES =
  `registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io pypi.org files.pythonhosted.org
  conda.anaconda.org crates.io index.crates.io static.crates.io proxy.golang.org sum.golang.org rubygems.org index.rubygems.org
  repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org api.nuget.org repo.packagist.org
  repo.hex.pm builds.hex.pm pub.dev repo.anaconda.com services.gradle.org maven.google.com`.split(/\s+/)

/**
 * Anybody can have a repository or a bucket on these, and the proxy cannot tell a download from an upload. So they are never allowed
 * by default, although Go's proxy sends large modules to Google's storage, and Composer and Gradle's wrapper download from GitHub.
 */
export const isOpenToAll = (host: string): boolean =>
  /^((www|api|codeload)\.)?(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)$|^storage\.googleapis\.com$/i.test(
    host,
  )

export const isThisMachine = (host: string): boolean => /^(localhost|127\.0\.0\.1)$/i.test(host)

/** The one answer for the proxy, `webfetch` and `execute`. An address in an unusual spelling matches nothing. */
export function mayReach({ allow_hosts, forward_ports }: Network, given: string, port: number): boolean {
  const host = given.toLowerCase().replace(/\.$/, "")
  if (isThisMachine(host)) return forward_ports.includes(port)
  return allow_hosts
    .flatMap((entry) => (entry === "registries" ? REGISTRIES : entry.toLowerCase()))
    .some((entry) => {
      const [name = "", only = port] = entry.split(":")
      const isUnder = name.startsWith("*.") && host.endsWith(name.slice(1)) && !/^[\d.]+$/.test(host)
      return Number(only) === port && (name === host || isUnder)
    })
}
