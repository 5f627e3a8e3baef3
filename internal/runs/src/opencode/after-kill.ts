// A private host's supervisor runs this when the runner has been killed, so that the alert need not wait for the next command.
import { setTimeout as sleep } from "node:timers/promises"
import { recoverRuns } from "../recover.ts"

// The system may close a dying process's pipes a moment before it frees its locks.
await sleep(200)
await recoverRuns(process.env)
