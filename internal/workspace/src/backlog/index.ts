export { commitMessage, type Joined } from "../message.ts"
export {
  advance,
  type BacklogBranch,
  closeBranch,
  dropEmpty,
  openBranch,
  readTip,
  takeOff,
  tipAsStart,
} from "./branch.ts"
export { fold } from "./fold.ts"
export { type Candidate, stack } from "./stack.ts"
