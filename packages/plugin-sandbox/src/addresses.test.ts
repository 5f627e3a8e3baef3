import { expect, test } from "bun:test"
import { holdsLogin, WITHHELD, withoutLogins } from "./addresses.ts"
import { withoutCredentials } from "./user-settings.ts"

/** The owner may choose a token, so these services' tokens are found by their place. */
const KNOWN = [
  "https://dl.cloudsmith.io/TOKEN/acme/main/python/simple/",
  "https://npm-proxy.fury.io/TOKEN/acme/",
  "https://packagecloud.io/priv/TOKEN/acme/main/maven2",
  "https://conda.anaconda.org/t/TOKEN/acme",
  "https://repo.anaconda.cloud/repo/t/TOKEN/main",
  "https://www.myget.org/F/acme/auth/TOKEN/npm/",
]

test.each(KNOWN)("the token in %s is in no copy and no variable", (form) => {
  const [address, left] = ["a-canary-in-plain-words", WITHHELD].map((token) => form.replace("TOKEN", token))
  const files = {
    ".npmrc": (url) => `@acme:registry=${url}\n${url.replace("https:", "")}:ca=null\n`,
    ".condarc": (url) => `channels:\n  - ${url}\n`,
    "settings.xml": (url) => `<settings><url>${url}</url></settings>`,
    "gradle.properties": (url) => `org.gradle.jvmargs=-Dmirror=${url}\n`,
  }
  for (const [name, around] of Object.entries(files))
    expect(withoutCredentials(name, around(address))).toBe(around(left))
  for (const name of ["PIP_INDEX_URL", "ANY_NAME"])
    expect([address, left].map((value) => holdsLogin(name, value))).toEqual([true, false])
})

test.each(["k3Vq9ZtB7mWx2LpD", "9f2c41d7e0b85a36c1f4d92e7b03a658", "ac-1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed"])(
  "on a company's own host, %s is taken for a token",
  (token) => {
    const list = (part) => `https://pkg.example.com:8443/${part}/acme/,https://proxy.golang.org|direct`
    expect(withoutLogins(list(token))).toBe(list(WITHHELD))
    expect(["GOPROXY", "BUILD_URL"].map((name) => holdsLogin(name, list(token)))).toEqual([true, false])
  },
)

test.each([
  "https://dl.cloudsmith.io/public/acme/main/python/simple/",
  "https://dl.cloudsmith.io/basic/acme/main/python/simple/",
  "https://npm-proxy.fury.io/a-company-with-a-long-name/",
  `https://npm-proxy.fury.io/\${FURY}/acme/`,
  "https://packagecloud.io/acme/main/npm/",
  "https://acme.jfrog.io/artifactory/api/npm/CompanyReleases2024/",
  "https://acme-111122223333.d.codeartifact.eu-west-1.amazonaws.com/pypi/team-eu-west-1-v2/simple/",
  "https://gitlab.example.com/api/v4/projects/12345678/packages/npm/",
  "https://pkgs.dev.azure.com/acme/1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed/_packaging/main/npm/registry/",
  "https://download.pytorch.org/whl/cu121",
])("%s has no token, and stays as it is", (address) => {
  expect(withoutLogins(address)).toBe(address)
})

test("a token in the place of a user's name is a login, and an ordinary name is none", () => {
  const values = ["https://hush:@a.test", "https://k3Vq9ZtB7mWx2LpD@a.test", "https://me@a.test", "ssh://git@a.test"]
  expect(values.map((value) => holdsLogin("ANY_NAME", value))).toEqual([true, true, false, false])
})
