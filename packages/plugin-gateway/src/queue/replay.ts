import type { Store, StoredDelivery } from "./store.ts"

export function findOne(store: Store, id: string, route: string | undefined): StoredDelivery {
  const [found, other] = store.list({ id, route, limit: 2 })
  if (!found) throw new Error(`This project has no delivery "${id}". \`perks gateway deliveries\` lists them.`)
  if (other) throw new Error(`Several deliveries begin with "${id}". Give more of the id, or --route.`)
  return found
}

export const isUnfinished = ({ state }: StoredDelivery): boolean => ["pending", "running", "taken"].includes(state)

/** Replays a delivery, and returns it as it then is. */
export function queueAgain(store: Store, id: string, route: string | undefined, rerun?: boolean): StoredDelivery {
  return store.transaction(() => {
    const found = findOne(store, id, route)
    if (isUnfinished(found))
      throw new Error(`${found.delivery.id} is ${found.state}, so there is nothing to replay yet.`)
    store.requeue(found, rerun)
    return findOne(store, found.delivery.id, found.delivery.route)
  })
}

export const describeReplay = ({ delivery: { id }, progress }: StoredDelivery): string =>
  progress.stage !== "post"
    ? `${id} is queued to run again.`
    : `${id} is queued. Its reply will be posted, with no new run.`
