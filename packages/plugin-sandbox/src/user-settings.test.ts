import { expect, test } from "bun:test"
import { createSandbox } from "@agent-perks/testkit"
import * as fc from "fast-check"
import { gitSettings, registryHosts, withoutCredentials } from "./user-settings.ts"

/** For each file: its text around a secret, and what is left of it. */
const FILES = {
  ".npmrc": [
    (secret) => `@token:registry=https://me:${secret}@npm.example.com/@token/
//npm.example.com/:_authToken=${secret}
; //old.example.com/:_authToken=${secret}
_auth = "${secret}"
https-proxy=http://proxy.example.com:8080
save-exact=true`,
    "@token:registry=https://npm.example.com/@token/\nsave-exact=true\n",
  ],
  ".yarnrc": [
    (secret) => `"@acme:registry" "https://npm.example.com"\n"//npm.example.com/:_authToken" ${secret}`,
    '"@acme:registry" "https://npm.example.com"\n',
  ],
  ".yarnrc.yml": [
    (secret) => `npmScopes:
  monkey:
    npmRegistryServer: "https://npm.example.com"
    npmAuthToken: >
      ${secret}
npmRegistries:
  "//npm.example.com":
    npmAuthIdent: "me:${secret}"`,
    'npmScopes:\n  monkey:\n    npmRegistryServer: "https://npm.example.com"\n',
  ],
  ".bunfig.toml": [
    (secret) => `[install.scopes]
a = { token = "${secret}", url = "https://npm.example.com" }
key = { url = "https://npm.example.com", username = "me", password = "${secret}" }`,
    '[install.scopes]\na = { url = "https://npm.example.com" }\nkey = { url = "https://npm.example.com" }\n',
  ],
  "config.toml": [
    (secret) =>
      `[registries.acme]\ntoken = """\n${secret}\n"""\nindex = "sparse+https://crates.example.com/" # ${secret}`,
    '[registries.acme]\nindex = "sparse+https://crates.example.com/"\n',
  ],
  "pip.conf": [
    (secret) => `[global]\nextra-index-url =\n  https://${secret}@pypi.example.com/simple?key=${secret}`,
    "[global]\nextra-index-url =\n  https://pypi.example.com/simple\n",
  ],
  "gradle.properties": [(secret) => `acmeLogin=${secret}\norg.gradle.parallel=true`, "org.gradle.parallel=true\n"],
  "settings.xml": [
    (secret) =>
      `<settings><servers><server><id>a</id><value>${secret}</value></server></servers><!-- ${secret} --><url>https://m.example.com</url><properties><gpg.passphrase>${secret}</gpg.passphrase></properties></settings>`,
    "<settings><url>https://m.example.com</url><properties></properties></settings>",
  ],
}

test.each(Object.keys(FILES))("the copy of %s keeps its registries, and none of its credentials", (name) => {
  const [around, left] = FILES[name]
  fc.assert(
    fc.property(fc.stringMatching(/^[A-Za-z][\w+=.-]{7,40}$/), (secret) => {
      expect(withoutCredentials(name, around(secret))).toBe(left)
    }),
    { seed: 1 },
  )
})

test("the user's registries are found in copies and variables, and a forge is not among them", () => {
  const copies = {
    ".npmrc": "@a:registry=https://npm.example.com/\n@b:registry=https://gitlab.com/api/v4/packages/npm/",
  }
  const env = { GOPROXY: "http://go.example.com:3000,direct", HOMEPAGE: "https://example.org" }
  expect(registryHosts(copies, env)).toEqual(["go.example.com:3000", "npm.example.com:443"])
})

test("git's settings hold with what they include, and without their credentials", async () => {
  await using machine = await createSandbox({
    files: {
      "~/.gitconfig": `[include]\npath = ~/work\n[url "https://me:hush@example.com/"]\ninsteadOf = https://example.com/
[http]\nextraHeader = Authorization: hush\n[github]\ntoken = hush\n[credential]\nhelper = "!echo password=hush"`,
      "~/work": '[user]\nname = "A \\"B\\" C"\n',
    },
  })
  expect(await gitSettings(machine.directory, machine.env)).toBe('[user]\n\tname = "A \\"B\\" C"\n')
})
