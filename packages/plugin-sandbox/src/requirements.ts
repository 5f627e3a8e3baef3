import { NO_SANDBOX } from "@agent-perks/builtin"
import { howToGoWithout } from "@agent-perks/config"
import { type Env, findProgram } from "@agent-perks/system"
import { declaration } from "./declaration.ts"

const CONTAINER = 'If OpenCode runs in a container that is itself the sandbox, set "sandbox": { "mode": "container" }.'
const PACKAGES = { bwrap: "bubblewrap", socat: "socat", rg: "ripgrep", bash: "bash" }

const APPARMOR = `On Ubuntu 24.04 and later, AppArmor has to let bubblewrap make user namespaces. As root, write
"abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }" to /etc/apparmor.d/bwrap, and run: apparmor_parser -r /etc/apparmor.d/bwrap.`
const DOCKER =
  "Docker forbids them unless it is given --security-opt seccomp=unconfined --security-opt systempaths=unconfined."

/** The sandbox cannot start. */
export class StartError extends Error {
  readonly code: string = NO_SANDBOX
  readonly problem: string
  readonly fix: string
  constructor(problem: string, remedy: string = fixFor(problem)) {
    const fix = `${remedy} ${howToGoWithout(declaration.perk)}`
    super(`The sandbox cannot start: ${problem.replace(/\.?$/, ".")} ${fix}`)
    this.problem = problem
    this.fix = fix
  }
}

function fixFor(problem: string): string {
  if (/--disable-userns|--perms/.test(problem))
    return `It needs bubblewrap 0.8 or later, not setuid, as in Debian 12, Ubuntu 24.04 and conda-forge. ${CONTAINER}`
  const isNamespace = /namespace|uid[ _]map|RTM_NEW|setgroups|mount proc|not permitted|permission denied/i.test(problem)
  return isNamespace ? `${APPARMOR.replace("\n", " ")} ${DOCKER} ${CONTAINER}` : CONTAINER
}

/** What can be told without starting anything. */
export function missingRequirement(env: Env, platform: string = process.platform): StartError | undefined {
  if (platform === "darwin") return undefined
  if (platform !== "linux") return new StartError("it needs Linux or macOS", `On Windows, use WSL 2. ${CONTAINER}`)
  const missing = Object.entries(PACKAGES).flatMap(([program, name]) => (findProgram(program, env) ? [] : name))
  if (missing.length === 0) return undefined
  const fix = `Run: sudo apt install ${missing.join(" ")} (the names are the same for dnf and pacman). ${CONTAINER}`
  return new StartError(`${missing.join(", ")} ${missing.length > 1 ? "are" : "is"} not installed`, fix)
}
