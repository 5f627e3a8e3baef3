export { type Checker, type CheckerRequest, openChecker } from "./checker.ts"
export { FLAKY } from "./judge.ts"
export { ObstacleError } from "./obstacles.ts"
export { forRecord, verifyChange } from "./verify.ts"
