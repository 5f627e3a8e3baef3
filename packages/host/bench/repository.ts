import type { Sandbox } from "@agent-perks/testkit"

/** Small files in folders of fifty, three levels deep. */
export function manyFiles(top: string, count: number): Record<string, string> {
  const entries = Array.from({ length: count }, (_, index) => [
    `${top}/${Math.floor(index / 1000)}/${Math.floor(index / 50) % 20}/${index}.js`,
    `export const value = ${index}\n`.repeat(20),
  ])
  return Object.fromEntries(entries)
}

export async function shell(sandbox: Sandbox, script: string): Promise<void> {
  const { exitCode, stderr } = await sandbox.spawn(["sh", "-ec", script]).exited
  if (exitCode !== 0) throw new Error(stderr)
}

export function commitFiles(sandbox: Sandbox, count: number): Promise<void> {
  sandbox.write({ ...manyFiles("src", count), ".gitignore": "node_modules\n" })
  return shell(
    sandbox,
    "git add -A; git -c gc.auto=0 -c user.name=Test -c user.email=test@example.com commit -qm Start",
  )
}
