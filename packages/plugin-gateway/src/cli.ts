import { integerFlag } from "@agent-perks/system/flags"
import { Command, Option } from "commander"
import { cancel } from "./cli/cancel.ts"
import { deliveries, replay } from "./cli/deliveries.ts"
import { start } from "./cli/start.ts"
import { testRoute } from "./cli/test-route.ts"
import { STATES } from "./queue/store.ts"

export function command(): Command {
  const gateway = new Command().description("Receive webhooks, and inspect their deliveries")
  gateway
    .command("start")
    .description("run this project's gateway until it is stopped")
    .addOption(new Option("--intake-only", "queue events, and run nothing").conflicts("workerOnly"))
    .option("--worker-only", "run what is queued, and listen on no port")
    .action(start)
  gateway
    .command("deliveries")
    .description("list deliveries, newest first, or show one in full")
    .argument("[id]", "a delivery's id, or the start of one")
    .option("--route <name>", "only this route's")
    .addOption(new Option("--state <state>", "only those in this state").choices(STATES))
    .option("--limit <count>", "at most this many", integerFlag(1), 20)
    .option("--json", "print JSON")
    .action(deliveries)
  gateway
    .command("replay")
    .description("queue a finished or dead delivery again")
    .argument("<id>", "a delivery's id, or the start of one")
    .option("--route <name>", "its route, if several have this id")
    .option("--rerun", "run the agent again, even if only the posting of its reply failed")
    .option("--json", "print JSON")
    .action(replay)
  gateway
    .command("cancel")
    .description("drop this project's queued deliveries, or one of them")
    .argument("[id]", "a delivery's id, or the start of one")
    .option("--route <name>", "only this route's")
    .option("--json", "print JSON")
    .action(cancel)
  gateway
    .command("test")
    .description("show how a route would handle a payload, without running or queueing anything")
    .argument("<route>", "the route's name")
    .argument("<payload>", "a file with the request's body")
    .option("--event <name>", "the event, for senders that name it in a header")
    .option("--header <name: value...>", "request headers")
    .option("--json", "print JSON")
    .action(testRoute)
  return gateway
}
