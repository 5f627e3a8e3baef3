import { existsSync } from "node:fs"
import { basename, join } from "node:path"
import type { PanelAction, PanelEvent, PanelItem, PanelModule } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { type Env, messageOf, oneLine, tryLock } from "@agent-perks/system"
import { loadSetup, problemOf, type Setup } from "./config/load.ts"
import { declaration } from "./declaration.ts"
import { historyOf } from "./history.ts"
import { storeFolders } from "./queue/database.ts"
import { describeReplay, isUnfinished, queueAgain } from "./queue/replay.ts"
import { Store, type StoredDelivery } from "./queue/store.ts"

export const title = "Routes"
export const whenEmpty =
  "Add one under `gateway.routes` in a project's `tfcode.json`, and then run `perks gateway start`"

const RECENT_DELIVERIES = 8

function withStore<Result>(folder: string, problems: string[], work: (store: Store) => Result): Result {
  const store = new Store(folder, (_, message) => void problems.push(message))
  try {
    return work(store)
  } finally {
    store.close()
  }
}

function actionsOf(folder: string, stored: StoredDelivery): PanelAction[] {
  const { route, id } = stored.delivery
  const question =
    stored.state === "dead"
      ? undefined
      : "This delivery has been dealt with. A replay pays for a new run, and posts its reply again."
  return isUnfinished(stored)
    ? []
    : [{ name: "replay", target: JSON.stringify([basename(folder), route, id]), label: "Replay", question }]
}

function toEvent(env: Env, folder: string, stored: StoredDelivery): PanelEvent {
  const { delivery, state, progress } = stored
  const { id, event, receivedAt, values } = delivery
  const { outcome = "queued", reason } = historyOf(env, progress)
  const ended = state === "cancelled" ? "cancelled" : state === "merged" ? "skipped" : outcome
  const wasUnposted = state === "dead" && progress.stage === "post"
  return {
    at: receivedAt,
    outcome: state === "pending" ? "queued" : isUnfinished(stored) ? "running" : wasUnposted ? "failed" : ended,
    text: oneLine([event, Object.values(values)[0]?.slice(0, 400)].filter(Boolean).join(": ") || id, 100),
    reason: state === "dead" ? (reason ?? progress.reason) : state === "pending" ? progress.reason : undefined,
    ref: id,
    actions: actionsOf(folder, stored),
  }
}

/** A worker of the local queue holds this lock for as long as it runs. */
function hasWorker(folder: string): boolean {
  const release = tryLock(join(folder, "worker.lock"))
  release?.()
  return !release
}

function whyIdle(folder: string, name: string, setup?: Setup): { status: string; problem: string } | undefined {
  const own = setup?.folder === folder ? setup : undefined
  const route = own?.routes.get(name)
  if (route?.enabled === false) return { status: "off", problem: 'Its settings have "enabled": false.' }
  const cause = route && problemOf(route)
  if (cause) return { status: "cannot run", problem: `It cannot run, because ${cause}.` }
  if (own?.settings.queue || (existsSync(folder) && hasWorker(folder))) return undefined
  const problem =
    "Its gateway is not running, so nothing arrives or is worked on. In its project, run: perks gateway start"
  return { status: "gateway off", problem }
}

function toItem(folder: string, name: string, waiting: number, recent: PanelEvent[], setup?: Setup): PanelItem {
  const idle = whyIdle(folder, name, setup)
  return {
    id: `${basename(folder)}-${name}`,
    title: name,
    directory: setup?.folder === folder ? setup.routes.get(name)?.directory : undefined,
    status: idle?.status ?? "listening",
    isHealthy: !idle || idle.status === "off",
    facts: [`POST /webhooks/${name}`, `${waiting || "none"} queued`],
    problem: idle?.problem,
    actions: [],
    recent,
  }
}

export const actionsOn: PanelModule["actionsOn"] = (env, { kind, name: route, ref: id }) =>
  kind !== "delivery" || !id
    ? []
    : storeFolders(env)
        .flatMap((folder) =>
          withStore(folder, [], (store) => store.list({ id, route, limit: 1 }))
            .filter((stored) => stored.delivery.id === id)
            .flatMap((stored) => actionsOf(folder, stored)),
        )
        // Two projects may have had the same delivery, on routes of one name. Then only the route's own list can tell them apart.
        .filter((_, __, all) => all.length === 1)

/** Settings are read for one project only. The routes of the others are known by their deliveries. */
export const list: PanelModule["list"] = async (env, directory) => {
  const problems: string[] = []
  const setup = await loadConfig({ directory, env, wellKnown: [] })
    .then((config) => loadSetup(config, config.builtin(declaration.perk).options))
    .catch((error) => void problems.push(messageOf(error)))
  const used = storeFolders(env).flatMap((folder) =>
    withStore(folder, problems, (store) =>
      [...store.routes()].map(([route, waiting]) => {
        const newest = store.list({ route, limit: RECENT_DELIVERIES })
        const dead = store
          .list({ route, state: "dead", limit: RECENT_DELIVERIES })
          .filter(({ seq }) => !newest.some((other) => other.seq === seq))
        const recent = [...newest, ...dead].map((stored) => toEvent(env, folder, stored))
        return toItem(folder, route, waiting, recent, setup)
      }),
    ),
  )
  const declared = setup ? [...setup.routes.keys()].map((name) => toItem(setup.folder, name, 0, [], setup)) : []
  return { items: [...used, ...declared.filter(({ id }) => !used.some((item) => item.id === id))], problems }
}

export const act: PanelModule["act"] = async (env, { name, target }) => {
  const [project, route, id]: string[] = JSON.parse(target)
  const folder = storeFolders(env).find((known) => basename(known) === project)
  if (name !== "replay" || !folder || !id) throw new Error("There is no such delivery.")
  return describeReplay(withStore(folder, [], (store) => queueAgain(store, id, route)))
}
