// `perks backlog` beside `ralphy-cli`, on the real OpenCode 2 with one scripted agent, and with our default guards. It needs Linux.
// The troubled list has 20 tasks: two pairs that conflict, two that break together, two dependants, four false claims and six plain ones.
// From its 15th request on, the provider answers 503 for 100 seconds. A task counts as reported done if its box is ticked in the end,
// or if the peer has printed that it is completed.
// The calm list has 20 plain tasks, each of which adds a test. Memory is the resident size of the one process that serves 500 tasks.
import { readFileSync } from "node:fs"
import { type Sandbox, waitFor } from "@agent-perks/testkit"
import { elapsedMs, processorMs, type Row } from "../../../bench/measure.ts"
import { type Contender, perks, projectWith, ralphies } from "./backlog/contenders.ts"
import { answer, plainTasks, TROUBLED } from "./backlog/tasks.ts"

const OUTAGE = { fromRequest: 15, ms: 100_000 }
const CALM = plainTasks(20)

type Figures = Record<string, number>

/** Whether a command succeeds on the files of a commit. */
async function holds(sandbox: Sandbox, commit: string, command: string): Promise<boolean> {
  const script = `cd "$(mktemp -d)"; git -C "$OLDPWD" archive ${commit} | tar x; ${command}`
  return (await sandbox.spawn(["sh", "-c", script]).exited).exitCode === 0
}

async function troubledNight({ start, finish }: Contender): Promise<Figures> {
  await using sandbox = await projectWith(TROUBLED)
  let [requests, until] = [0, 0]
  sandbox.model.otherwise = (request) => {
    if (++requests === OUTAGE.fromRequest) until = Date.now() + OUTAGE.ms
    return Date.now() < until ? { error: { status: 503, message: "Service unavailable" } } : answer(TROUBLED, request)
  }
  const { stdout } = await (await start(sandbox)).exited
  const commits = await finish(sandbox, stdout)
  const list = sandbox.read("TODO.md")
  const tasks = await Promise.all(
    TROUBLED.map(async ({ name, isFalse, isIn }) => ({
      isFalse,
      isIn: await holds(sandbox, "HEAD", isIn),
      isReported: list.includes(`[x] Do task:${name}`) || new RegExp(`task:${name}\\b.*" completed`).test(stdout),
    })),
  )
  const green = await Promise.all(commits.map((commit) => holds(sandbox, commit, "./check")))
  return {
    "Bad changes on the branch": tasks.filter(({ isFalse, isIn }) => isFalse && isIn).length,
    "Good changes missing from it": tasks.filter(({ isFalse, isIn }) => !isFalse && !isIn).length,
    "Tasks wrongly reported done": tasks.filter(({ isFalse, isIn, isReported }) => isReported && (isFalse || !isIn))
      .length,
    "Moments at which the branch fails its check": green.filter((passes) => !passes).length,
  }
}

/** This process plays the model, so its own time does not count. */
const childrenMs = (): number => processorMs({ onlyChildren: true })

/** A process whose parent has gone would not be counted. This shell is the first of a namespace, and so waits for each. */
const REAPER = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "sh"]

async function calmNight({ name, start, finish }: Contender) {
  const before = childrenMs()
  await using sandbox = await projectWith(CALM)
  const child = await start(sandbox, REAPER)
  const elapsed = await elapsedMs(() => child.exited)
  const checks = sandbox.read("~/log/checks").length
  await finish(sandbox, child.output.stdout)
  if (!(await holds(sandbox, "HEAD", CALM.map(({ isIn }) => isIn).join(" && "))))
    throw new Error(`${name} has not finished the calm list: ${child.output.stdout}${child.output.stderr}`)
  // The peer's shared host counts once it has ended.
  await sandbox.dispose()
  const [requests, processor] = [sandbox.model.requests.length, childrenMs() - before]
  return { requests, checks: checks / CALM.length, elapsed: elapsed / CALM.length, processor: processor / CALM.length }
}

async function megabytes({ start }: Contender): Promise<number> {
  await using sandbox = await projectWith(plainTasks(500))
  sandbox.model.otherwise = { delayMs: 600_000 }
  const child = await start(sandbox)
  await waitFor(() => sandbox.model.requests.some(({ kind }) => kind === "chat"), "the first request", 180_000)
  await Bun.sleep(20_000)
  const [, kilobytes] = /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8")) ?? []
  await child.kill("SIGTERM")
  return (Number(kilobytes) * 1024) / 1e6
}

async function troubles(ours: Contender, peers: Contender[]): Promise<Row[]> {
  // Nothing is timed here, so they can sit out their outages together.
  const [own = {}, ...others] = await Promise.all([ours, ...peers].map(troubledNight))
  return Object.entries(own).flatMap(([name, count]) =>
    peers.map(({ name: peer }, index): Row => {
      return { case: name, peer, ours: count, theirs: others[index]?.[name] ?? Number.NaN, unit: "runs" }
    }),
  )
}

async function calm(ours: Contender, peer: Contender): Promise<Row[]> {
  const [checked, theirs, unchecked] = [await calmNight(ours), await calmNight(peer), await calmNight(perks(""))]
  const row = (name: string, own: Figures, key: keyof typeof theirs, unit: Row["unit"]): Row => {
    return { case: name, peer: peer.name, ours: own[key] ?? Number.NaN, theirs: theirs[key], unit }
  }
  return [
    row("Model requests for the calm list", checked, "requests", "runs"),
    row("Runs of the check for each task", checked, "checks", "runs"),
    { ...row("Elapsed time for each task, with no check", unchecked, "elapsed", "ms"), target: theirs.elapsed / 1500 },
    row("Processor time for each task, with no check", unchecked, "processor", "ms"),
    row("Elapsed time for each task, with its checks", checked, "elapsed", "ms"),
    row("Processor time for each task, with its checks", checked, "processor", "ms"),
  ]
}

async function memory(ours: Contender, peer: Contender): Promise<Row[]> {
  const [own, theirs] = [await megabytes(ours), await megabytes(peer)]
  return [
    { case: "Memory for 500 waiting tasks", peer: peer.name, ours: own, theirs, unit: "MB", target: theirs / 100 },
  ]
}

export default async function backlog(): Promise<Row[]> {
  const [ours, peers] = [perks("./check"), await ralphies()]
  return [...(await troubles(ours, peers)), ...(await calm(ours, peers[0])), ...(await memory(ours, peers[0]))]
}
