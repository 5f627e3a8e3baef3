// The credentials that an address can hold: before its host, in its query, or as a part of its path.

/** Stands where a credential was. A registry refuses it, which is safer than asking the public registry for a private name. */
export const WITHHELD = "withheld-by-the-sandbox"

/** Each matches the token in the path of one service's addresses. npm's keys name an address without its scheme. */
const TOKENS_IN_PATHS = [
  /(?<=\/\/(?:dl|dl-uncached)\.cloudsmith\.(?:io|com)\/)(?!(?:public|basic)\/)[\w.-]+(?=\/)/gi,
  /(?<=\/\/[\w-]+\.fury\.io\/)[\w-]{16,}(?=\/[\w-])/gi,
  /(?<=\/\/packagecloud\.io\/priv\/)[\w-]+/gi,
  /(?<=\/\/[\w.-]*anaconda\.(?:org|com|cloud)\/(?:[\w-]+\/)*t\/)[\w-]+/gi,
  /(?<=\/\/[\w.-]*myget\.org\/F\/[\w.-]+\/auth\/)[\w-]+/gi,
]

const withoutKnownTokens = (text: string): string =>
  TOKENS_IN_PATHS.reduce((rest, token) => rest.replace(token, WITHHELD), text)

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i
/** Azure Artifacts names projects and feeds by UUIDs, and takes no token in a path. */
const AZURE = /(\.azure|\.visualstudio)\.com$/i

/** A name such as `CompanyReleases2024` is made of words. A token changes between capitals, small letters and digits far more often. */
function looksRandom(segment: string): boolean {
  const piecesOf = (run: string): number => run.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 1
  return UUID.test(segment) || (segment.match(/[a-z\d]{16,}/gi) ?? []).some((run) => run.length / piecesOf(run) < 3.5)
}

/** The same services also run under their customers' own host names, where only its looks give a token away. */
const withoutRandomSegments = (text: string): string =>
  text.replace(/(?<=\/\/)([\w.:[\]-]+)(\/[^\s"'<,|]*)/g, (address, host: string, path: string) =>
    AZURE.test(host) ? address : host + path.replace(/[\w.-]+/g, (part) => (looksRandom(part) ? WITHHELD : part)),
  )

/** For a text whose addresses are those of registries. */
export const withoutLogins = (text: string): string =>
  withoutRandomSegments(
    withoutKnownTokens(
      text
        .replace(/:\/\/([^/\s"'<]*|[^/\s:"'<]+:(?!\d+\/)[^\s"'<]*)@/g, "://")
        .replace(/(:\/\/[^\s"'<?]+)\?[^\s"'<]*/g, "$1"),
    ),
  )

/** A password, or a token in the place of the user's name, as in `https://TOKEN:@host` and `https://TOKEN@host`. */
const LOGIN = /:\/\/[^/\s:@]*:[^/\s@]+@|https?:\/\/([^/\s:@]+:|[^/\s:@]{16,})@/i

const REGISTRY_VARIABLE =
  /^(p?npm_config_(.+:)?registry|(YARN|YARN_NPM|COREPACK_NPM|BUN_CONFIG)_REGISTRY.*|(PIP|UV)_.*(INDEX.*|FIND_LINKS)|GOPROXY|CARGO_REGISTRIES_.*_INDEX|(POETRY_REPOSITORIES|PDM_PYPI)_.*URL|PIPENV_PYPI_MIRROR|CONDA_(DEFAULT_)?CHANNEL(S|_ALIAS)|BUNDLE_MIRROR__.*|MVNW_REPOURL)$/i

export const namesRegistry = (variable: string): boolean => REGISTRY_VARIABLE.test(variable)

/** Other addresses than a registry's have ids and queries for many reasons, so there only a sure sign counts. */
export const holdsLogin = (variable: string, value: string): boolean =>
  LOGIN.test(value) || (namesRegistry(variable) ? withoutLogins(value) : withoutKnownTokens(value)) !== value
