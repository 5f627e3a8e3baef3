// A small project for each tool. Its test passes while `source` holds the word "right". `add` installs a package from a stand-in
// registry that the user's own settings name, and uses it.

import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { CANARY } from "./sandbox.fixture.ts"

/** Serves the files under `~/served`. Tools take 127.0.0.2 for another machine, so they reach it through the sandbox's proxy. */
function fileServer(machine, hostname = "127.0.0.2") {
  const listener = Bun.serve({
    hostname,
    port: 0,
    async fetch({ url }) {
      const file = Bun.file(machine.path(`~/served${new URL(url).pathname.replace(/\/$/, "/index.html")}`))
      return (await file.exists()) ? new Response(file) : new Response("", { status: 404 })
    },
  })
  machine.onDispose(() => listener.stop(true))
  return `http://${hostname}:${listener.port}`
}

const hashOf = (kind, file) => createHash(kind).update(readFileSync(file)).digest("hex")

const ZIP = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z: [z.write(name) for name in sys.argv[2:]]"
const zip = (archive, files) => `cd ~/packed; /usr/bin/python3 -c "${ZIP}" ~/served/${archive} ${files}`

/** A workspace whose test imports its other package by name, and one package from the registry. */
function javascript(install, add, files = {}) {
  return {
    source: "lib/index.js",
    async setUp(machine) {
      const url = fileServer(machine)
      for (const name of ["first", "second"]) {
        const manifest = { name, version: "1.0.0" }
        machine.write({ "~/packed/package/package.json": manifest, "~/packed/package/index.js": "" })
        await machine.sh(`mkdir -p ~/served; tar czf ~/served/${name}.tgz -C ~/packed package`)
        const dist = { tarball: `${url}/${name}.tgz`, shasum: hashOf("sha1", machine.path(`~/served/${name}.tgz`)) }
        const versions = { "1.0.0": { ...manifest, dist } }
        machine.write({ [`~/served/${name}`]: { name, versions, "dist-tags": { latest: "1.0.0" } } })
      }
      for (const name of ["npm_config_registry", "npm_config_offline"]) delete machine.env[name]
      const lib = "pnpm-workspace.yaml" in files ? "workspace:*" : "1.0.0"
      machine.write({
        "~/.npmrc": `registry=${url}\n//other.example.com/:_authToken=${CANARY}\naudit=false\nupdate-notifier=false\n`,
        "~/.yarnrc": `registry "${url}"\ndisable-self-update-check true\n`,
        "package.json": {
          private: true,
          workspaces: ["lib"],
          scripts: { test: "node test.js" },
          dependencies: { first: "1.0.0", lib },
        },
        "lib/package.json": { name: "lib", version: "1.0.0" },
        "lib/index.js": 'module.exports = "right"\n',
        "test.js": 'require("first"); process.exitCode = require("lib") === "rig" + "ht" ? 0 : 1\n',
        ...files,
      })
      await machine.sh(install)
      return url
    },
    test: `${install.split(" ")[0]} run test`,
    add: `${add} second && node -e 'require("second")'`,
  }
}

export const PROJECTS = {
  npm: javascript("npm install", "npm install"),
  pnpm: javascript("pnpm install", "pnpm add -w", { "pnpm-workspace.yaml": "packages: [lib]\n" }),
  yarn: javascript("yarn install", "yarn add -W"),
  bun: javascript("bun install", "bun add"),

  python: {
    source: "src/shop/__init__.py",
    async setUp(machine) {
      const url = fileServer(machine)
      const wheel = "second-1.0-py3-none-any.whl"
      machine.write({
        "~/.config/uv/uv.toml": `python-preference = "only-system"\n[[index]]\nurl = "${url.replace("//", `//me:${CANARY}@`)}"\ndefault = true\n`,
        "~/packed/second.py": "",
        "~/packed/second-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: second\nVersion: 1.0\n",
        "~/packed/second-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "~/packed/second-1.0.dist-info/RECORD": "",
        "~/served/second/index.html": `<a href="${wheel}">${wheel}</a>`,
        "pyproject.toml": `[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\nscripts = { check = "shop:check" }
[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n`,
        ".gitignore": "__pycache__\n",
        "src/shop/__init__.py": 'def check():\n    assert "right" == "rig" + "ht"\n',
      })
      await machine.sh(`uv sync --python /usr/bin/python3; ${zip(`second/${wheel}`, "second.py */*")}`)
      Object.assign(machine.env, {
        VIRTUAL_ENV: machine.path(".venv"),
        PATH: `${machine.path(".venv/bin")}:${machine.env.PATH}`,
      })
      return url
    },
    test: "check",
    add: "uv add second && python -c 'import second'",
  },

  go: {
    source: "shop.go",
    async setUp(machine) {
      // Go uses no proxy for any loopback address.
      const url = fileServer(machine, "127.0.0.1")
      const [at, mod] = ["example.com/second/@v", "module example.com/second\n"]
      machine.write({
        "~/.config/go/env": `GOPROXY=${url}\nGOSUMDB=off\nGOFLAGS=-modcacherw\nGOTOOLCHAIN=local\n`,
        "~/packed/example.com/second@v1.0.0/go.mod": mod,
        "~/packed/example.com/second@v1.0.0/second.go": "package second\n",
        [`~/served/${at}/v1.0.0.info`]: { Version: "v1.0.0" },
        [`~/served/${at}/v1.0.0.mod`]: mod,
        "go.mod": "module shop\n\ngo 1.21\n",
        "shop.go": 'package main\n\nfunc main() {\n\tif "right" != "rig"+"ht" {\n\t\tpanic("broken")\n\t}\n}\n',
      })
      await machine.sh(zip(`${at}/v1.0.0.zip`, "example.com/*/*"))
      return url
    },
    test: "go run .",
    add: "go get example.com/second@v1.0.0 && go build example.com/second",
  },

  cargo: {
    source: "src/lib.rs",
    async setUp(machine) {
      // Where Cargo is rustup's, it finds its toolchain by the real home folder.
      machine.env.RUSTUP_HOME = process.env.RUSTUP_HOME ?? `${process.env.HOME}/.rustup`
      const manifest = (name) =>
        `[package]\nname = "${name}"\nversion = "1.0.0"\n[lib]\ndoctest = false\n[dependencies]\n`
      machine.write({
        "~/.cargo/config.toml": `[source.crates-io]\nreplace-with = "mine"\n[source.mine]\nlocal-registry = "${machine.path("~/.cargo/registry/mine")}"\n`,
        "~/packed/second-1.0.0/Cargo.toml": manifest("second"),
        "~/packed/second-1.0.0/src/lib.rs": "",
        "~/.cargo/registry/mine/index/.keep": "",
        "Cargo.toml": manifest("shop"),
        "src/lib.rs": '#[test]\nfn it_is() { assert_eq!("right", concat!("rig", "ht")); }\n',
      })
      const crate = "~/.cargo/registry/mine/second-1.0.0.crate"
      await machine.sh(`tar czf ${crate} -C ~/packed second-1.0.0`)
      const cksum = hashOf("sha256", machine.path(crate))
      const entry = JSON.stringify({ name: "second", vers: "1.0.0", deps: [], features: {}, cksum })
      machine.write({ "~/.cargo/registry/mine/index/se/co/second": entry })
    },
    test: "cargo test -q",
    add: `echo 'second = "1"' >> Cargo.toml && cargo check -q`,
  },

  // Each of Maven's plugins is a download, so Java itself runs this test. Maven fetches the project's parent.
  maven: {
    source: "Shop.java",
    async setUp(machine) {
      const url = fileServer(machine)
      const pom = (name, inner = "") =>
        `<project><modelVersion>4.0.0</modelVersion>${inner}<groupId>acme</groupId><artifactId>${name}</artifactId><version>1</version><packaging>pom</packaging></project>`
      machine.write({
        "~/.m2/settings.xml": `<settings><servers><server><id>mine</id><password>${CANARY}</password></server></servers>
          <mirrors><mirror><id>mine</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors></settings>`,
        "~/served/acme/second/1/second-1.pom": pom("second"),
        "pom.xml": pom(
          "shop",
          "<parent><groupId>acme</groupId><artifactId>second</artifactId><version>1</version><relativePath/></parent>",
        ),
        "Shop.java": `class Shop { public static void main(String[] a) throws Exception {
          java.nio.file.Files.createTempFile("shop", ""); System.exit("right".equals("rig" + "ht") ? 0 : 1); } }`,
      })
      return url
    },
    test: "java Shop.java",
    add: "mvn -q -B validate && test -e ~/.m2/repository/acme/second/1/second-1.pom",
  },
}
