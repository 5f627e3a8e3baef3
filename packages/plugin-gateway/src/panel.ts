import { basename } from "node:path"
import type { PanelEvent, PanelItem, PanelModule } from "@agent-perks/builtin"
import { loadConfig } from "@agent-perks/config"
import { type Env, messageOf, oneLine } from "@agent-perks/system"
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

function toEvent(env: Env, folder: string, stored: StoredDelivery): PanelEvent {
  const { delivery, state, progress } = stored
  const { id, route, event, receivedAt, values } = delivery
  const { outcome = "queued" } = historyOf(env, progress)
  const ended = state === "cancelled" ? "cancelled" : state === "merged" ? "skipped" : outcome
  const wasUnposted = state === "dead" && progress.stage === "post"
  const target = JSON.stringify([basename(folder), route, id])
  return {
    at: receivedAt,
    outcome: state === "pending" ? "queued" : isUnfinished(stored) ? "running" : wasUnposted ? "failed" : ended,
    text: oneLine([event, Object.values(values)[0]?.slice(0, 400)].filter(Boolean).join(": ") || id, 100),
    ref: id,
    actions: isUnfinished(stored) ? [] : [{ name: "replay", target, label: "Replay" }],
  }
}

function toItem(folder: string, name: string, waiting: number, recent: PanelEvent[], setup?: Setup): PanelItem {
  const route = setup?.folder === folder ? setup.routes.get(name) : undefined
  const problem = route?.enabled ? problemOf(route) : undefined
  return {
    id: `${basename(folder)}-${name}`,
    title: name,
    directory: route?.directory,
    status: problem
      ? "cannot run"
      : route?.enabled === false
        ? "off"
        : waiting > 0
          ? `${waiting} queued`
          : "none queued",
    isHealthy: !problem,
    facts: [`POST /webhooks/${name}`],
    problem: problem && `It cannot run, because ${problem}.`,
    actions: [],
    recent,
  }
}

/** Settings are read for one project only. The routes of the others are known by their deliveries. */
export const list: PanelModule["list"] = async (env, directory) => {
  const problems: string[] = []
  const setup = await loadConfig({ directory, env, wellKnown: [] })
    .then((config) => loadSetup(config, config.builtin(declaration.perk).options))
    .catch((error) => void problems.push(messageOf(error)))
  const used = storeFolders(env).flatMap((folder) =>
    withStore(folder, problems, (store) =>
      [...store.routes()].map(([route, waiting]) => {
        const recent = store.list({ route, limit: RECENT_DELIVERIES }).map((stored) => toEvent(env, folder, stored))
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
