import type { Plugin } from "@agent-perks/core"
import { connect } from "../connect.ts"

/** Answers the calls of a private host that is only asked what it knows, and runs nothing. */
export const Answering: Plugin = async (input) => connect(input).runnerHooks({})
