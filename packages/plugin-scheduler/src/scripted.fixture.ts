import { useScriptedBackend } from "../../../internal/runs/src/scripted.fixture.ts"
import { schedulerSandbox } from "./scheduler.fixture.ts"

/** For tests of the scheduler's own logic. Saving or running a job there starts no OpenCode. */
export const scriptedSandbox = async (options) => useScriptedBackend(await schedulerSandbox(options))
