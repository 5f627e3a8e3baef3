import { resolve } from "node:path"
import {
  type BuiltinContext,
  defineBuiltin,
  mergeHooks,
  permittedFiles,
  reloadable,
  reportLoadProblems,
} from "@agent-perks/builtin"
import { findProtected } from "@agent-perks/builtin/protected-files"
import { tryReread } from "@agent-perks/config"
import type { Hooks, Plugin } from "@agent-perks/core"
import { editTargets, TOOLS } from "@agent-perks/opencode"
import { messageOf } from "@agent-perks/system"
import { declaration } from "./declaration.ts"
import { forModel, twoPathsNote } from "./denials.ts"
import { missingRequirement } from "./requirements.ts"
import { ProjectSandbox } from "./sandbox.ts"
import { type Settings, settingsSchema } from "./settings.ts"
import { toolRules } from "./tool-guard.ts"

/** A run's warnings are few, and others need their place among them. */
const MAX_REPORTED = 10

async function confine(context: BuiltinContext, settings: Settings): Promise<Hooks> {
  const { config, directory, opencode, registry, run } = context
  if (process.platform === "win32") throw missingRequirement(config.env)
  const reported = new Set<string>()
  /** In an unattended run, a warning goes into the result and the report. */
  function onDenial(text: string): void {
    if (reported.size < MAX_REPORTED) opencode.log("warn", text)
    reported.add(text)
  }
  const onNotice = (text: string): void => opencode.notifyUser("warn", text)
  const sandbox = new ProjectSandbox({
    config,
    settings,
    checkout: run.checkout?.root,
    attended: !run.unattended,
    onDenial,
    onNotice,
  })
  // A person can go on without a shell. In a run, this ends it before anything is spent.
  if (sandbox.obstacle) reportLoadProblems(context, { level: "error", message: sandbox.obstacle.message })
  await sandbox.open()
  registry.runInSandbox = sandbox.run

  if (run.unattended) registry.sandboxFailure = sandbox.ready().then(() => undefined, messageOf)

  const own: Hooks = {
    // It starts while the model thinks, so that the first command need not wait. That command reports any failure.
    "chat.message": async () => void sandbox.ready().catch(() => {}),
    async "tool.execute.before"({ tool }, { args }) {
      sandbox.sweep()
      // A plan needs no consent, although it may be the first file in a protected folder.
      for (const target of editTargets(tool, args, directory).filter(({ real }) =>
        real.some((path) => sandbox.isWatched(path)),
      ))
        if ((await findProtected(config, [target])).length === 0)
          for (const path of target.real) permittedFiles.add(path)
    },
    async "tool.execute.after"({ tool, args }, result) {
      if (tool !== TOOLS.shell) return
      const notes = sandbox.notesFor(
        String(args.command),
        result.output,
        resolve(directory, String(args.workdir ?? "")),
      )
      notes.push(...twoPathsNote(sandbox.policy, result.output))
      if (notes.length > 0) result.output += `\n\n${forModel(notes.join("\n"))}`
    },
    async event({ event }) {
      if (event.type === "session.idle") sandbox.sweep()
    },
    async dispose() {
      if (registry.runInSandbox === sandbox.run) delete registry.runInSandbox
      await sandbox.close()
    },
  }
  const confinement = opencode.confine({
    ...toolRules(sandbox.policy, config.env, onDenial),
    wrapper: (shell) => sandbox.wrapper(shell),
    isWrapper: (file) => sandbox.isWrapper(file),
    ready: async () => void (await sandbox.ready()),
    isSecret: sandbox.policy.isSecret,
  })
  return mergeHooks(confinement, own)
}

/** Runs the agent's commands in a sandbox, and holds OpenCode's file and web tools to the same policy. */
export const Sandbox: Plugin = defineBuiltin(declaration, async (context) => {
  const { config, options, opencode, hosted } = context
  const settings = config.section("sandbox", settingsSchema, options)
  const hooks = settings.mode === "container" ? {} : await confine(context, settings)
  const written = ({ layers }: typeof config): string =>
    JSON.stringify(layers.flatMap(({ data }) => data.sandbox ?? []))
  const unwatch = opencode.reloadWhen((atMessage) => {
    const now = atMessage ? tryReread(config) : ""
    return typeof now !== "string" && written(now) !== written(config)
  })
  const all = mergeHooks(hooks, { dispose: async () => unwatch() })
  return hosted ? all : reloadable(context, declaration.perk, all)
})
