// OpenCode's own tools run outside the sandbox, so each call of one is held to the same policy here.

import { existsSync } from "node:fs"
import type { ToolRules } from "@agent-perks/opencode"
import { agentFolders } from "@agent-perks/opencode"
import { type Env, isWithin, realTarget } from "@agent-perks/system"
import { checkoutDenial, forModel, hostDenial, readDenial, writeDenial } from "./denials.ts"
import { mayReach } from "./hosts.ts"
import { mayWrite, ownPath, type Policy, storeHiding, storeUnder } from "./policy.ts"

/** These show OpenCode's own environment and open files, where a command would see only its own. */
const SYSTEM_FOLDERS = ["/proc", "/dev"]

export function toolRules(policy: Policy, env: Env, onDenial: (text: string) => void): ToolRules {
  const plans = agentFolders(env).writable.map(realTarget)
  const isPlan = (path: string): boolean => plans.some((folder) => isWithin(path, folder))
  function refuse(text: string): never {
    onDenial(text)
    throw new Error(forModel(text))
  }
  return {
    locate(path, { write = false } = {}) {
      const own = ownPath(policy, undefined, path)
      if (!own) return path
      // The other guards have judged the path as it was given, so they have not seen where a link would take the edit.
      if (write && !isWithin(realTarget(own), policy.temp))
        throw new Error(`The sandbox refused writing ${path}, which is a link. Edit the file that it leads to.`)
      // If only the user has such a file, the refusal names the setting that shows it.
      return write || existsSync(own) || !existsSync(path) ? own : path
    },
    checkRead(path, { search = false } = {}) {
      if (SYSTEM_FOLDERS.some((folder) => isWithin(path, folder) || (search && isWithin(folder, path))))
        throw new Error(`The sandbox refused reading ${path} with this tool. Use the shell for it.`)
      const store = isPlan(path) ? undefined : storeHiding(policy, path)
      if (store && store === policy.checkout) throw new Error(checkoutDenial(policy, path))
      if (store) refuse(readDenial(store))
      const inner = search && storeUnder(policy, path)
      if (inner)
        throw new Error(
          `The sandbox refused a search of ${path}, which holds ${inner}. Search a smaller folder, or use the shell.`,
        )
    },
    checkWrite(path) {
      if (!mayWrite(policy, path) && !isPlan(path)) refuse(writeDenial(policy, path))
    },
    checkUrl(given) {
      const url = URL.parse(given)
      if (!url || !/^https?:$/.test(url.protocol))
        throw new Error("The sandbox lets only http and https addresses be fetched.")
      const port = Number(url.port || (url.protocol === "https:" ? 443 : 80))
      if (!mayReach(policy.network, url.hostname, port)) refuse(hostDenial(policy, url.hostname, port))
    },
  }
}
