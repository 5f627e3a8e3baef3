// Where credentials are kept, in files and in variables.

import { join } from "node:path"
import { type PerksConfig, projectRoot, resolvePath } from "@agent-perks/config"
import { INLINE_CONFIG_VARIABLE } from "@agent-perks/opencode"
import { folders, isWithin } from "@agent-perks/system"
import { holdsLogin } from "./addresses.ts"
import { allOwnFolders } from "./own-folders.ts"

const words = (text: string): string[] => text.trim().split(/\s*,\s*/)

const IN_HOME = words(`
  .ssh, .gnupg, .password-store, .pki, .netrc, .authinfo, .pgpass, .my.cnf, .vault-token, .env, .git-credentials,
  .aws, .azure, .kube, .docker, .oci, .boto, .s3cfg, .gsutil, .terraform.d, .terraformrc, .pulumi/credentials.json,
  .fly/config.yml, .wrangler, .databrickscfg,
  .npmrc, .yarnrc, .yarnrc.yml, .bunfig.toml, .pypirc, .rye/credentials, .cargo/credentials, .cargo/credentials.toml, .gem/credentials,
  .m2/settings.xml, .gradle/gradle.properties, .nuget/NuGet, .composer/auth.json, .cache/huggingface/token,
  .claude/.credentials.json, .claude.json, .codex, .gemini, .tfcode/goal-plugin, .tinyagi,
  .bash_history, .zsh_history, .zhistory, .psql_history, .mysql_history, .python_history, .node_repl_history,
  .profile, .bashrc, .bash_profile, .bash_login, .zshenv, .zprofile, .zshrc,
  .mozilla, .thunderbird, .var/app, snap/firefox, snap/chromium`)

const IN_CONFIG = words(`
  gh, hub, glab-cli, tea, git/credentials, github-copilot, gcloud, doctl, hcloud, rclone, netlify, .wrangler, op, sops,
  containers/auth.json, helm, pypoetry/auth.toml, composer/auth.json, pnpm/rc, pnpm/auth.ini, fish,
  google-chrome, chromium, BraveSoftware, microsoft-edge, vivaldi, opera, mozilla`)

const IN_DATA = words("fish, keyrings, kwalletd, com.vercel.cli, uv/credentials")

const IN_MAC_LIBRARY = [
  ...words("Keychains, Cookies, Safari, Mail, Messages, Containers/com.apple.Safari, Preferences/pnpm"),
  ...words(
    "Google/Chrome, Chromium, Firefox, BraveSoftware, Microsoft Edge, Arc, sops, com.vercel.cli, pypoetry/auth.toml",
  ).map((name) => `Application Support/${name}`),
]

/** Each of these moves a store, or names a key file. */
const LOCATING = words(`
  AWS_SHARED_CREDENTIALS_FILE, AWS_CONFIG_FILE, AWS_WEB_IDENTITY_TOKEN_FILE, GOOGLE_APPLICATION_CREDENTIALS, CLOUDSDK_CONFIG,
  AZURE_CONFIG_DIR, KUBECONFIG, DOCKER_CONFIG, GH_CONFIG_DIR, GNUPGHOME, NETRC, NPM_CONFIG_USERCONFIG, npm_config_userconfig`)

/** What stays hidden even if the project is the home folder, or a folder around it is shown. These need not exist. */
export function credentialStores(config: PerksConfig, platform: string): string[] {
  const { env, layers, directory } = config
  const [ours, openCode] = [folders(env), folders(env, "opencode")]
  const { home } = ours
  // Settings outside the project, and the files that they name, are where providers' keys and webhooks' secrets are kept.
  const settings = layers
    .flatMap(({ source }) => (source.startsWith("/") ? source : []))
    .concat(config.referencedFiles())
    .filter((path) => !isWithin(path, projectRoot(config)))
  return [
    ...IN_HOME.map((name) => join(home, name)),
    ...IN_CONFIG.flatMap((name) => [join(ours.config, "..", name), join(home, ".config", name)]),
    ...IN_DATA.map((name) => join(ours.data, "..", name)),
    ...(platform === "darwin" ? IN_MAC_LIBRARY.map((name) => join(home, "Library", name)) : []),
    ...LOCATING.flatMap((name) => env[name]?.split(":").filter(Boolean) ?? []).map((path) =>
      resolvePath(path, directory, env),
    ),
    ...[ours, openCode].flatMap(({ data, state }) => [data, state]),
    allOwnFolders(env),
    ...settings,
    "/run/secrets",
  ]
}

const SECRET_NAME =
  /(^|_)(\w*(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE)S?|PASS|PAT|CREDENTIALS?|AUTH|COOKIE|DSN|WEBHOOK|HEADERS)(_|$)|_PWD$|^AWS_ACCESS|^(OP|BW)_SESSION/i
/** Bundler names a login after its host, as in `BUNDLE_GEM__FURY__IO`. */
const BUNDLER_LOGIN = /^BUNDLE_(?!(MIRROR|BUILD|LOCAL)__|GEM__[A-Z]+$)\w+__\w+$/

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name)

/** Says whether a variable is kept from commands: by its name, by its value, or because the settings take a key from it. */
export function secretTest({ layers }: PerksConfig, allowed: string[]): (name: string, value?: string) => boolean {
  const inSettings = layers.flatMap(({ text }) =>
    [...text.matchAll(/(?:key|token|secret|password|authorization)"\s*:\s*"[^"]*\{env:(\w+)\}/gi)].map(
      ([, name]) => name,
    ),
  )
  const named = new Set([...inSettings, INLINE_CONFIG_VARIABLE])
  return (name, value = "") =>
    !allowed.includes(name) &&
    // Git refuses to run if one of its numbered settings lacks its name.
    !/^GIT_CONFIG_KEY_\d+$/.test(name) &&
    (named.has(name) || SECRET_NAME.test(name) || BUNDLER_LOGIN.test(name) || holdsLogin(name, value))
}
