// What differs when the OpenCode under test is version 2. Tests name tools and plugins as for version 1.

/** OpenCode 2 would otherwise look for models on three local ports. */
export const NO_LOCAL_PROBES = ["ollama", "lmstudio", "vllm"].map((name) => `-opencode.provider.${name}`)

const TOOLS: Record<string, string> = { bash: "shell", task: "subagent", apply_patch: "patch" }
const ARGUMENTS: Record<string, string> = { filePath: "path", subagent_type: "agent", task_id: "sessionID", name: "id" }
const RENAMES_ARGUMENTS = ["read", "write", "edit", "task", "skill"]

/** A scripted call as a model would make it in OpenCode 2. */
export function renameCall(tool: string, args: unknown): { tool: string; args: unknown } {
  const entries = Object.entries(args ?? {}).map(([name, value]) => [ARGUMENTS[name] ?? name, value])
  return { tool: TOOLS[tool] ?? tool, args: RENAMES_ARGUMENTS.includes(tool) ? Object.fromEntries(entries) : args }
}
